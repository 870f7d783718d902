//! Proven results, lookahead, and the solver in the tree.

use spar_encoding::{Batch, NetworkOutput, bits};
use spar_games::{Goal, Patience, Position, Reversi6, Rules};
use spar_search::{Algorithm, GameKind, Proving, Puct, Registry, Search, Settings, Step, seeded};

fn position_after(game: &GameKind, moves: &str) -> Position {
    let mut position = game.rules.start();
    for name in moves.split_whitespace() {
        assert!(position.play(position.parse_action(name).unwrap()));
    }
    position
}

/// Searches with a network that values everything at 0, and whose logit falls by `slope` from one legal move to the next.
fn search(
    game: &GameKind,
    position: &Position,
    (proving, simulations): (Proving, u32),
    slope: f32,
    mut after_each_leaf: impl FnMut(&mut dyn Search),
) -> Box<dyn Search> {
    let mut search = game.new_search();
    search.set_proving(proving);
    search.start(position, Settings { simulations, algorithm: Algorithm::Puct(Puct::default()) }, 0);
    let mut batch = Batch::new(game.rules.geometry);
    while search.next_leaf(&mut batch) != Step::Done {
        for leaf in batch.iter() {
            let logits: Vec<f32> = (0..bits::count(leaf.legal)).map(|index| -slope * index as f32).collect();
            search.answer(NetworkOutput { value: 0.0, other_values: &[], logits: &logits });
            after_each_leaf(&mut *search);
        }
        batch.clear();
    }
    search
}

/// Random positions of 6x6 Reversi, in which turns need not alternate, so many moves from the end.
fn endgames(empty_squares: usize) -> impl Iterator<Item = Position> {
    let play = move |seed| {
        let mut position = Rules::of::<Reversi6>().start();
        let mut rng = seeded(&[seed]);
        for _ in 0..32 - empty_squares {
            position.play_random(&mut rng);
        }
        position
    };
    (0..40).map(play).filter(|position| position.outcome().is_none())
}

/// The search must have proven what the solver finds, and must play a move that keeps it.
fn assert_solved(search: &mut dyn Search, position: &Position) {
    let mut solver = Rules::of::<Reversi6>().solver().unwrap();
    let results = solver.score_actions(position, Goal::Result, &mut Patience::endless()).unwrap();
    let best = results.iter().map(|&(_, result)| result).max().unwrap();
    assert_eq!(search.proven_result(), Some(best));
    let found = search.conclude();
    assert!(results.contains(&(found.action, best)));
    assert_eq!(found.value, best as f32);
}

#[test]
fn what_a_search_proves_is_what_the_solver_finds() {
    let game = GameKind::of::<Reversi6>();
    for proving in [Proving::On, Proving::WithLookahead] {
        for position in endgames(4) {
            assert_solved(&mut *search(&game, &position, (proving, 20_000), 0.0, |_| ()), &position);
        }
    }
}

#[test]
fn a_solver_at_the_leaves_proves_a_deep_root_in_a_few_simulations() {
    let rules = Rules::of::<Reversi6>();
    let mut solver = rules.solver().unwrap();
    for game in [GameKind::of::<Reversi6>(), GameKind::boxed(rules)] {
        for position in endgames(10) {
            let mut solve = |position: &Position, _| {
                Some(solver.solve(position, Goal::Result, &mut Patience::endless())?.score)
            };
            let mut search =
                search(&game, &position, (Proving::On, 2000), 0.0, |search| search.solve_visited(&mut solve));
            assert_solved(&mut *search, &position);
        }
    }
}

#[test]
fn lookahead_finds_a_win_and_a_threat_that_the_network_rules_out() {
    let game = Registry::builtin().get("tictactoe").unwrap();
    let choice = |moves, proving, simulations| {
        let position = position_after(&game, moves);
        let action = search(&game, &position, (proving, simulations), 20.0, |_| ()).conclude().action;
        position.action_name(action)
    };
    let can_win = "a3 a2 b3 b1";
    let must_block = "a3 b2 b3";
    assert_ne!(choice(can_win, Proving::On, 1), "c3");
    assert_eq!(choice(can_win, Proving::WithLookahead, 1), "c3");
    assert_ne!(choice(can_win, Proving::WithLookahead, 0), "c3");
    assert_ne!(choice(must_block, Proving::On, 12), "c3");
    assert_eq!(choice(must_block, Proving::WithLookahead, 12), "c3");
}
