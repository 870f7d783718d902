//! The baselines of general games, against exact answers and against random play.

use std::{
    fmt,
    sync::atomic::{AtomicUsize, Ordering},
};

use rand::RngExt;
use spar_games::{
    Action, GeneralGame, Geometry, Observation, Options, Position, Setup, SetupError, Turn, builtin_rules,
};
use spar_search::{Baseline, GameKind, Registry, has_heuristic, seeded};

/// A tree with three branches at every node, and arbitrary turns and returns. Each `seed` gives another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Maze {
    players: usize,
    has_chance: bool,
    /// The size of a return. With 0, two players win, draw or lose.
    stakes: u32,
    /// The seed, and then the moves.
    path: Vec<u64>,
}

impl Maze {
    const DEPTH: usize = 4;
}

impl fmt::Display for Maze {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.path)
    }
}

impl GeneralGame for Maze {
    const NAME: &'static str = "maze";

    fn setup(options: &mut Options) -> Result<Setup<Self>, SetupError> {
        let players = options.get("players", 2)?;
        let has_chance = options.get("chance", false)?;
        let stakes = options.get("stakes", 0)?;
        let start = Self { players, has_chance, stakes, path: vec![options.get("seed", 0)?] };
        let setup = Setup::new(start, players, Geometry::flat(3).with_flags(1));
        let setup = if has_chance { setup.with_chance() } else { setup };
        Ok(match (players, stakes) {
            (2, 0) => setup,
            (2, _) => setup.with_zero_sum_returns(stakes as f32),
            _ => setup.with_typical_score(stakes as f32),
        })
    }

    fn turn(&self) -> Turn {
        match self.path.len() - 1 {
            Self::DEPTH => Turn::Over,
            1 if self.has_chance => Turn::Chance,
            _ => Turn::Seat(seeded(&self.path).random_range(0..self.players)),
        }
    }

    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        0..3
    }

    fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
        [(0, 0.1), (1, 0.7), (2, 0.2)]
    }

    fn play(&mut self, action: usize) {
        self.path.push(action as u64);
    }

    fn returns(&self) -> Vec<f32> {
        let mut rng = seeded(&self.path);
        let mut draw = || match self.stakes {
            0 => rng.random_range(-1..=1) as f32,
            stakes => stakes as f32 * rng.random_range(-1.0..1.0),
        };
        let first = draw();
        if self.players == 2 { vec![first, -first] } else { (0..self.players).map(|_| draw()).collect() }
    }

    fn observe(&self, _observation: &mut Observation<'_>) {}
}

const MAZES: [&str; 6] = [
    "players=2",
    "players=2,stakes=3",
    "players=2,stakes=3,chance=true",
    "players=1,stakes=5000,chance=true",
    "players=3,stakes=1",
    "players=3,stakes=1,chance=true",
];

fn after(position: &Position, action: Action) -> Position {
    let mut next = position.clone();
    assert!(next.play(action));
    next
}

/// Expectimax and max-n to the end of the game, with no pruning.
fn exact(position: &Position) -> Vec<f32> {
    let child = |action| exact(&after(position, action));
    match position.turn() {
        Turn::Over => position.returns().to_vec(),
        Turn::Seat(seat) => {
            position.legal_actions().map(child).max_by(|a, b| a[seat].total_cmp(&b[seat])).unwrap()
        }
        Turn::Chance => {
            let mean =
                |seat: usize| position.chance_outcomes().map(|(outcome, p)| p * child(outcome)[seat]).sum();
            (0..position.returns().len()).map(mean).collect()
        }
    }
}

/// In how many of 40 mazes the baseline's first move is worse than the best by more than this share of the stakes.
fn mistakes(options: &str, baseline: Baseline, tolerance: f32) -> usize {
    let is_mistake = |&seed: &u64| {
        let game = GameKind::general::<Maze>(&format!("{options},seed={seed}")).unwrap();
        let start = game.rules.start();
        let seat = start.turn().seat().unwrap();
        let action = game.baseline_move(baseline, &start, &mut seeded(&[seed]), &|| false);
        let stakes = start.downcast::<Maze>().unwrap().stakes.max(1) as f32;
        exact(&start)[seat] - exact(&after(&start, action))[seat] > tolerance * stakes
    };
    (0..40).filter(is_mistake).count()
}

#[test]
fn a_search_to_the_end_plays_a_best_move_with_and_without_pruning() {
    for options in MAZES {
        assert_eq!(mistakes(options, Baseline::AlphaBeta(4), 1e-6), 0, "{options}");
        assert!(mistakes(options, Baseline::Random, 0.1) > 5, "{options}");
    }
}

#[test]
fn uct_comes_close_to_the_exact_answer_whatever_the_units() {
    for options in MAZES {
        // Where another seat has two nearly equal moves, the value of max-n jumps, and UCT is slow to follow.
        let is_max_n = options.contains("players=3");
        let allowed = if is_max_n { mistakes(options, Baseline::Random, 0.1) / 2 } else { 2 };
        let made = mistakes(options, Baseline::MonteCarlo(8000), 0.1);
        assert!(made <= allowed, "{options}: {made} of {allowed}");
    }
}

/// The mean return of a baseline that takes each seat in turn among random players.
fn mean_against_random(game: &GameKind, baseline: Baseline, games: usize) -> f32 {
    let mut rng = seeded(&[1]);
    let mut total = 0.0;
    for own in (0..game.rules.players()).cycle().take(games) {
        let mut position = game.rules.start();
        while position.turn() != Turn::Over {
            if position.turn() == Turn::Seat(own) {
                position = after(&position, game.baseline_move(baseline, &position, &mut rng, &|| false));
            } else {
                position.play_random(&mut rng);
            }
        }
        total += position.returns()[own];
    }
    total / games as f32
}

#[test]
fn the_baselines_beat_random_play_in_every_general_game() {
    for (name, games, least) in [
        ("pig", 200, 0.2),
        ("pig3", 201, 0.15),
        ("backgammon", 6, 0.4),
        ("2048", 4, 1800.0),
        ("reversi3", 30, 0.2),
    ] {
        let game = Registry::builtin().get(name).unwrap();
        for baseline in [Baseline::AlphaBeta(2), Baseline::MonteCarlo(40)] {
            let mean = mean_against_random(&game, baseline, games);
            assert!(mean > least, "{name}, {baseline}: {mean}");
        }
    }
}

#[test]
fn the_dice_of_backgammon_do_not_make_a_deep_search_endless() {
    let game = Registry::builtin().get("backgammon").unwrap();
    let mut position = game.rules.start();
    position.play_chance(&mut seeded(&[]));
    // The search asks once in a few thousand positions. Six actions deep, there are over a hundred million.
    let asked = AtomicUsize::new(0);
    let interrupt = || asked.fetch_add(1, Ordering::Relaxed) > 100;
    game.baseline_move(Baseline::AlphaBeta(6), &position, &mut seeded(&[]), &interrupt);
    assert!((1..100).contains(&asked.into_inner()));
}

#[test]
fn a_heuristic_is_detected_in_just_the_games_that_have_one() {
    let without: Vec<_> =
        builtin_rules().into_iter().filter(|rules| !has_heuristic(rules)).map(|rules| rules.name).collect();
    assert_eq!(without, ["tictactoe", "gomoku", "gomoku9", "breakthrough"]);
    assert!(!has_heuristic(&GameKind::general::<Maze>("").unwrap().rules));
}

#[test]
fn a_wider_game_gets_shallower_searches_on_its_ladder() {
    let depths = |name| spar_search::alpha_beta_depths(&Registry::builtin().get(name).unwrap().rules);
    assert_eq!(depths("reversi"), [1, 2, 3, 4, 6]);
    assert_eq!(depths("breakthrough"), [1, 2, 3, 4]);
    assert_eq!(depths("gomoku"), [1, 2, 3]);
    assert_eq!(depths("backgammon"), [2, 3]);
}
