//! Brief measurements from which defaults are chosen: of a game, by random play, and of this machine's speed.

use std::{
    collections::BTreeMap,
    fmt,
    hint::black_box,
    sync::{LazyLock, Mutex, PoisonError},
    time::{Duration, Instant},
};

use spar_encoding::{Batch, Geometry, NetworkOutputs};
use spar_games::Rules;
use spar_model::{CpuBackend, Model, Shape};
use spar_search::GameKind;

/// The rules are timed in so many rounds, of which the fastest counts, since other programs may interrupt any of them.
const ROUNDS: usize = 5;
const ROUND_TIME: Duration = Duration::from_millis(10);
const MOVES_PER_ROUND: u32 = 100;

/// The facts of a game from which its defaults are chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Probe {
    /// The mean number of the seats' moves in a random game.
    pub decisions: f64,
    /// The mean number of legal moves, at the stage of the game that has the most.
    pub branching: usize,
    /// What the rules take to play a move and to encode the new position.
    pub move_seconds: f64,
}

impl Probe {
    /// Each game is probed only once in a process, so that all its configs there agree.
    pub fn of(game: &GameKind) -> Self {
        static PROBED: Mutex<BTreeMap<&'static str, Probe>> = Mutex::new(BTreeMap::new());
        let probed = || PROBED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&probe) = probed().get(game.rules.name) {
            return probe;
        }
        // Without the lock, since the rules may have to wait for Python's.
        let profile = game.profile();
        let move_seconds = move_seconds(&game.rules);
        let probe =
            Self { decisions: profile.decisions.max(1.0), branching: profile.branching, move_seconds };
        *probed().entry(game.rules.name).or_insert(probe)
    }
}

/// A batched game's moves cannot be timed one by one, and count as free.
fn move_seconds(rules: &Rules) -> f64 {
    if rules.is_batched {
        return 0.0;
    }
    let mut rng = spar_search::seeded(&[]);
    let mut position = rules.start();
    let mut batch = Batch::new(rules.geometry);
    let round = |_| {
        let start = Instant::now();
        let mut moves = 0;
        while moves == 0 || (moves < MOVES_PER_ROUND && start.elapsed() < ROUND_TIME) {
            position = position.clone();
            if position.play_random(&mut rng).is_none() {
                position = rules.start();
            }
            if position.turn().seat().is_some() {
                position.encode(black_box(&mut batch));
                batch.clear();
            }
            moves += 1;
        }
        start.elapsed().as_secs_f64() / f64::from(moves)
    };
    (0..ROUNDS).map(round).fold(f64::INFINITY, f64::min)
}

/// About how many products a network has for one position.
pub(crate) fn multiply_adds(shape: Shape) -> f64 {
    (shape.weight_count() * shape.trunk_rows()) as f64
}

/// The rate at which one core of this machine runs a small ResNet.
pub(crate) static MULTIPLY_ADDS_PER_SECOND: LazyLock<f64> = LazyLock::new(|| {
    const POSITIONS: usize = 32;
    let shape = Shape::resnet(Geometry::placement(8, 8, 8), 2, 32, 64);
    let mut backend = CpuBackend::best().unchecked(&Model::random("probe", shape, 0));
    let batch = spar_model::probe(shape.geometry, POSITIONS);
    let mut outputs = NetworkOutputs::default();
    let round = |_| {
        let start = Instant::now();
        backend.evaluate(&batch, &mut outputs).expect("the batch has the network's geometry");
        start.elapsed().as_secs_f64()
    };
    // A core takes a moment to reach its full speed.
    let seconds = (0..4 * ROUNDS).map(round).fold(f64::INFINITY, f64::min);
    multiply_adds(shape) * POSITIONS as f64 / seconds
});

/// As in `60 moves a game, up to 13 to choose from, 0.2 µs a move`.
impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { decisions, branching, move_seconds } = self;
        write!(
            f,
            "{decisions:.0} moves a game, up to {branching} to choose from, {:.1} µs a move",
            move_seconds * 1e6
        )
    }
}
