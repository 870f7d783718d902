//! Signs, virtual loss, noise and allocation.
#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    collections::HashSet,
};

use spar_encoding::{Batch, NetworkOutput, bits};
use spar_games::*;
use spar_search::*;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it only forwards to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as the caller promised.
        unsafe { System.alloc(layout) }
    }
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as the caller promised.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const FLAT: [f32; 64] = [0.0; 64];

fn algorithms() -> [Algorithm; 2] {
    [Algorithm::Gumbel(Gumbel::default()), Algorithm::Puct(Puct::default())]
}

/// Answers each leaf in the batch with a value of 0 and the first of `logits`.
fn answer_all(search: &mut dyn Search, batch: &mut Batch, logits: &[f32]) {
    for leaf in batch.iter() {
        search.answer(NetworkOutput {
            value: 0.0,
            other_values: &[],
            logits: &logits[..bits::count(leaf.legal)],
        });
    }
    batch.clear();
}

fn finish(search: &mut dyn Search, batch: &mut Batch, logits: &[f32]) {
    while search.next_leaf(batch) != Step::Done {
        answer_all(search, batch, logits);
    }
}

fn tools<G: Game>() -> (Box<dyn Search>, Batch, Position) {
    (GameKind::of::<G>().new_search(), Batch::new(G::GEOMETRY), Rules::of::<G>().start())
}

fn has_pass(game: &Reversi6) -> bool {
    game.legal_actions().any(|action| {
        let mut next = *game;
        next.play(action);
        next.outcome().is_none() && next.to_move() == game.to_move()
    })
}

#[test]
fn search_agrees_with_the_solver_on_endgames_with_passes() {
    let (mut search, mut batch, start) = tools::<Reversi6>();
    let mut rng = seeded(&[1]);
    let mut solver = ExhaustiveSolver::default();
    let mut tested = 0;
    while tested < 60 {
        let mut position = start.clone();
        for _ in 0..27 {
            position.play_random(&mut rng);
        }
        let game = position.downcast::<Reversi6>().unwrap();
        let best = solver.value(game, game.to_move());
        if !has_pass(game) || game.legal_actions().all(|action| solver.action_value(game, action) == best) {
            continue;
        }
        tested += 1;
        for algorithm in algorithms() {
            search.start(&position, Settings { simulations: 5000, algorithm }, tested);
            finish(&mut *search, &mut batch, &FLAT);
            let found = search.conclude();
            assert_eq!(solver.action_value(game, found.action), best, "{algorithm:?} {game:?}");
            assert!((found.value - best).abs() < 0.15, "{algorithm:?} {game:?}: {}", found.value);
        }
    }
}

#[test]
fn virtual_loss_separates_leaves_for_both_colours_and_leaves_no_trace() {
    let (mut search, mut batch, mut position) = tools::<ConnectFour>();
    for _colour in 0..2 {
        for algorithm in algorithms() {
            search.start(&position, Settings { simulations: 200, algorithm }, 0);
            assert_eq!(
                [search.next_leaf(&mut batch), search.next_leaf(&mut batch)],
                [Step::Leaf, Step::Waiting]
            );
            answer_all(&mut *search, &mut batch, &FLAT);
            for round in 1..=3 {
                for _ in 0..7 {
                    assert_eq!(search.next_leaf(&mut batch), Step::Leaf);
                }
                assert_eq!(batch.iter().map(|leaf| leaf.planes).collect::<HashSet<_>>().len(), 7);
                assert!(search.root_moves().iter().all(|root_move| root_move.pending == 1));
                answer_all(&mut *search, &mut batch, &FLAT);
                assert!(
                    search
                        .root_moves()
                        .iter()
                        .all(|m| (m.visits, m.pending, m.value) == (round, 0, Some(0.0)))
                );
            }
            while (0..16).map(|_| search.next_leaf(&mut batch)).all(|step| step != Step::Done) {
                answer_all(&mut *search, &mut batch, &FLAT);
            }
            assert_eq!(search.root_moves().iter().map(|root_move| root_move.visits).sum::<u32>(), 200);
        }
        position.play_random(&mut seeded(&[]));
    }
}

#[test]
fn dirichlet_noise_is_drawn_once_and_mixed_into_normalised_priors() {
    let (mut search, mut batch, position) = tools::<ConnectFour>();
    let algorithm = Algorithm::Puct(Puct { noise_share: 0.25, ..Puct::default() });
    let mut priors = |simulations, seed| {
        search.start(&position, Settings { simulations, algorithm }, seed);
        finish(&mut *search, &mut batch, &[30.0; 7]);
        search.root_moves().iter().map(|root_move| root_move.prior).collect::<Vec<_>>()
    };
    let noisy = priors(0, 1);
    assert!((noisy.iter().sum::<f32>() - 1.0).abs() < 1e-5 && noisy.iter().all(|&prior| prior >= 0.75 / 7.0));
    assert_eq!(priors(100, 1), noisy);
    assert_ne!(priors(0, 2), noisy);
}

#[test]
fn moves_are_drawn_from_the_stated_distribution() {
    let (mut search, mut batch, position) = tools::<Reversi8>();
    let first = position.legal_actions().next().unwrap();
    let puct = |temperature| Algorithm::Puct(Puct { temperature, prior_temperature: 1.0, ..Puct::default() });
    let cases = [
        (Algorithm::Gumbel(Gumbel::default()), 0.4),
        (puct(1.0), 0.4),
        (puct(0.5), 16.0 / 30.0),
        (puct(0.0), 1.0),
    ];
    for (algorithm, expected) in cases {
        let chooses_first = |&seed: &u64| {
            search.start(&position, Settings { simulations: 0, algorithm }, seed);
            finish(&mut *search, &mut batch, &[0.4, 0.3, 0.2, 0.1].map(f32::ln));
            search.conclude().action == first
        };
        let share = (0..10_000).filter(chooses_first).count() as f32 / 10_000.0;
        assert!((share - expected).abs() < 0.02, "{algorithm:?}: {share}");
    }
}

#[test]
fn a_warm_search_allocates_nothing() {
    for algorithm in
        [Algorithm::Gumbel(Gumbel::default()), Algorithm::Puct(Puct { noise_share: 0.25, ..Puct::default() })]
    {
        let (mut search, mut batch, mut position) = tools::<Reversi8>();
        let mut after_first_move = None;
        while position.outcome().is_none() {
            search.start(&position, Settings { simulations: 200, algorithm }, 0);
            finish(&mut *search, &mut batch, &FLAT);
            assert!(position.play(search.conclude().action));
            assert_eq!(*after_first_move.get_or_insert(ALLOCATIONS.get()), ALLOCATIONS.get());
        }
    }
}

#[test]
fn a_wrong_name_lists_the_games() {
    let registry = Registry::builtin();
    let names = registry.names().collect::<Vec<_>>().join(", ");
    assert!(names.starts_with("reversi, reversi6, connect4, tictactoe, gomoku, gomoku9, breakthrough"));
    let message = registry.get("shogi").unwrap_err().to_string();
    assert_eq!(message, format!("unknown game \"shogi\"; the games are {names}"));
}

#[test]
fn a_resumed_search_keeps_the_subtree_and_only_tops_it_up() {
    let (mut search, mut batch, mut position) = tools::<Reversi6>();
    let settings = Settings { simulations: 300, algorithm: Algorithm::Puct(Puct::default()) };
    let visits =
        |search: &dyn Search| search.root_moves().iter().map(|root_move| root_move.visits).sum::<u32>();
    let mut kept = 0;
    while position.outcome().is_none() {
        search.resume(&position, settings, 0);
        assert_eq!(visits(&*search), kept);
        finish(&mut *search, &mut batch, &FLAT);
        assert_eq!(visits(&*search), 300);
        let action = search.conclude().action;
        let mut line = position.clone();
        assert!(search.principal_variation(action).into_iter().all(|action| line.play(action)));
        kept = search.root_moves().iter().find(|root_move| root_move.action == action).unwrap().visits - 1;
        assert!(position.play(action));
    }
}

#[test]
fn deep_baselines_play_endgames_perfectly_and_greedy_takes_the_most() {
    let kind = GameKind::of::<Reversi6>();
    let mut solver = ExhaustiveSolver::default();
    let mut rng = seeded(&[2]);
    for _ in 0..100 {
        let mut position = kind.rules.start();
        for _ in 0..27 {
            position.play_opening(1, &mut rng);
        }
        let game = position.downcast::<Reversi6>().unwrap();
        if (game.discs(Player::First) | game.discs(Player::Second)).count_ones() < 31 {
            continue;
        }
        for baseline in [Baseline::AlphaBeta(5), Baseline::MonteCarlo(5000)] {
            let action = kind.baseline_move(baseline, &position, &mut rng, &|| false);
            assert_eq!(
                solver.action_value(game, action),
                solver.value(game, game.to_move()),
                "{baseline} {game:?}"
            );
        }
        let gain = |action| {
            let mut next = *game;
            next.play(action);
            next.outcome().is_none().then(|| next.discs(game.to_move()).count_ones())
        };
        if game.legal_actions().all(|action| gain(action).is_some()) {
            assert_eq!(
                gain(kind.baseline_move(Baseline::Greedy, &position, &mut rng, &|| false)),
                game.legal_actions().filter_map(gain).max()
            );
        }
    }
}

#[test]
fn the_estimate_of_a_trees_bytes_is_near_its_real_size() {
    let settings = Settings { simulations: 500, algorithm: Algorithm::Puct(Puct::default()) };
    for (name, opening_moves) in [("gomoku", 0), ("connect4", 0), ("reversi", 24), ("breakthrough", 20)] {
        let game = Registry::builtin().get(name).unwrap();
        let mut position = game.rules.start();
        position.play_opening(opening_moves, &mut seeded(&[]));
        let mut search = game.new_search();
        search.start(&position, settings, 0);
        finish(&mut *search, &mut Batch::new(game.rules.geometry), &[0.0; 225]);
        let share = search.tree_bytes() as f64 / game.estimate_tree_bytes(settings.simulations) as f64;
        assert!((0.6..1.3).contains(&share), "{name}: {share}");
    }
}

#[test]
fn a_subtree_that_was_grown_in_batches_keeps_its_lines_and_frees_the_rest() {
    let (mut search, mut batch, mut position) = tools::<Reversi6>();
    let settings = Settings { simulations: 1000, algorithm: Algorithm::Puct(Puct::default()) };
    search.start(&position, settings, 0);
    loop {
        while (0..8).all(|_| search.next_leaf(&mut batch) != Step::Done) {
            answer_all(&mut *search, &mut batch, &FLAT);
        }
        let action = search.conclude().action;
        let line = search.principal_variation(action);
        let bytes_before = search.tree_bytes();
        assert!(position.play(action));
        if position.outcome().is_some() {
            break;
        }
        search.resume(&position, settings, 0);
        assert_eq!(search.principal_variation(line[1]), line[1..]);
        assert!(search.tree_bytes() < bytes_before);
    }
}
