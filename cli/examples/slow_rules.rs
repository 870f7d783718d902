//! spar with games whose rules are slow, as a user's may be: `slow-reversi` and `slow-gomoku`, which is 9x9.
//!
//! Each move takes `MOVE_MICROSECONDS` of CPU time, 200 by default. Neither game has a solver or tuned settings.
//! `benches/ratings.py` measures how well their runs are gated and rated.

use std::{
    env,
    process::ExitCode,
    sync::LazyLock,
    time::{Duration, Instant},
};

use spar::{Action, Game, Geometry, Outcome, Player, Registry, Symmetry};
use spar_games::{Gomoku9, Reversi8};

static MOVE_TIME: LazyLock<Duration> = LazyLock::new(|| {
    let microseconds = env::var("MOVE_MICROSECONDS").map_or(Ok(200), |text| text.parse());
    Duration::from_micros(microseconds.expect("MOVE_MICROSECONDS is a whole number"))
});

trait Slowed: Game {
    const SLOW_NAME: &'static str;
}

impl Slowed for Reversi8 {
    const SLOW_NAME: &'static str = "slow-reversi";
}

impl Slowed for Gomoku9 {
    const SLOW_NAME: &'static str = "slow-gomoku";
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Slow<G>(G);

impl<G: Slowed> Game for Slow<G> {
    const NAME: &'static str = G::SLOW_NAME;
    const GEOMETRY: Geometry = G::GEOMETRY;
    const MAX_MOVES: usize = G::MAX_MOVES;
    const SYMMETRIES: &'static [Symmetry] = G::SYMMETRIES;
    const DEFAULTS: &'static str = "[all]\nengine.lookahead = false";

    fn start() -> Self {
        Self(G::start())
    }

    fn to_move(&self) -> Player {
        self.0.to_move()
    }

    fn outcome(&self) -> Option<Outcome> {
        self.0.outcome()
    }

    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        self.0.legal_actions()
    }

    fn play(&mut self, action: Action) {
        let start = Instant::now();
        while start.elapsed() < *MOVE_TIME {}
        self.0.play(action);
    }

    fn write_planes(&self, planes: &mut [u64]) {
        self.0.write_planes(planes);
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.0.owner(square)
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        Self(self.0.transformed(symmetry))
    }

    fn heuristic(&self) -> i32 {
        self.0.heuristic()
    }
}

fn main() -> ExitCode {
    spar::main(&Registry::builtin().with::<Slow<Reversi8>>().with::<Slow<Gomoku9>>())
}
