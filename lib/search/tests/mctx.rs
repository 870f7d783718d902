//! Gumbel search against DeepMind's mctx, on sparse sets of legal moves. `mctx/record.py` made the cases.

use serde::Deserialize;
use spar_encoding::{Batch, NetworkOutput, bits};
use spar_games::Action;
use spar_search::*;

#[derive(Debug, Deserialize)]
struct Case {
    moves: Vec<u16>,
    simulations: u32,
    root_moves: u32,
    action: u16,
    visits: [u32; 9],
    policy: [f32; 9],
}

#[test]
fn visits_targets_and_moves_equal_mctxs() {
    let game = Registry::builtin().get("tictactoe").unwrap();
    let mut search = game.new_search();
    let mut batch = Batch::new(game.rules.geometry);
    let cases: Vec<Case> =
        include_str!("mctx/cases.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(cases.len(), 40);
    for case in cases {
        let mut position = game.rules.start();
        assert!(case.moves.iter().all(|&square| position.play(Action(square))));
        let gumbel = Gumbel {
            root_moves: case.root_moves,
            visit_offset: 50.0,
            value_scale: 0.05,
            prior_temperature: 1.0,
            noise: 0.0,
        };
        search.start(
            &position,
            Settings { simulations: case.simulations, algorithm: Algorithm::Gumbel(gumbel) },
            0,
        );
        while search.next_leaf(&mut batch) == Step::Leaf {
            let own = batch.get(0).planes[0] as usize;
            let other = batch.get(0).planes[1] as usize;
            let logit =
                |action| ((own * 13 + other * 7 + action * 29) % 41) as f32 / 16.0 + action as f32 / 512.0;
            let logits: Vec<f32> = bits::of(batch.get(0).legal).map(logit).collect();
            search.answer(NetworkOutput {
                other_values: &[],
                value: (((own * 37 + other * 101) % 201) as f32 - 100.0) / 128.0,
                logits: &logits,
            });
            batch.clear();
        }
        for root_move in search.root_moves() {
            assert_eq!(root_move.visits, case.visits[root_move.action.index()], "{case:?}");
        }
        let result = search.conclude();
        assert_eq!(result.action, Action(case.action), "{case:?}");
        assert!(result.policy.iter().all(|&(a, p)| (p - case.policy[a.index()]).abs() < 1e-4), "{case:?}");
    }
}
