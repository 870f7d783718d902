//! Plays the end of a game with the exact solver, where that is cheaper than searching. Those moves get exact value and
//! policy targets.

use rand::seq::IteratorRandom;
use spar_config::{Config, Replay};
use spar_games::{Goal, MoveRecord, Patience, Position, Rules, SearchRecord, Solver};
use spar_search::Rng;
use spar_worker::Stop;

/// About how many times as many nodes the score takes as the result.
const SCORE_COST: f64 = 5.0;

pub(crate) struct EndgameSolver {
    /// None if the game has no solver.
    solver: Option<Box<dyn Solver>>,
    max_nodes: u64,
    /// Says how much of a value depends on the margin.
    replay: Replay,
    /// Polled while solving. One round may solve thousands of positions, which is too long for a halt to wait.
    pub halt: Stop,
}

impl EndgameSolver {
    /// Solves positions that are expected to take fewer than `selfplay.solver_nodes`, and gives up on any that takes more.
    pub fn new(rules: &Rules, config: &Config) -> Self {
        let max_nodes = config.selfplay.solver_nodes;
        Self { solver: rules.solver(), max_nodes, replay: config.replay.clone(), halt: Stop::default() }
    }

    /// A random one of the moves that keep the best result, or the best margin if values depend on that. The policy
    /// target is uniform over them. None if the position is too deep, or on a halt.
    pub fn solve(&mut self, position: &Position, rng: &mut Rng) -> Option<MoveRecord> {
        let (goal, cost) =
            if self.replay.margin_share > 0.0 { (Goal::Score, SCORE_COST) } else { (Goal::Result, 1.0) };
        let max_nodes = self.max_nodes;
        let solver = self
            .solver
            .as_mut()
            .filter(|solver| cost * solver.expected_nodes(position) < max_nodes as f64)?;
        let give_up = |visited| visited > max_nodes || self.halt.is_set();
        let scores = solver.score_actions(position, goal, &mut Patience::until(&give_up))?;
        let result = scores.iter().map(|&(_, score)| score).max()?;
        let best = scores.iter().filter(|&&(_, score)| score == result).map(|&(action, _)| action);
        let share = 1.0 / best.clone().count() as f32;
        let policy: Vec<_> = best.clone().map(|action| (action, share)).collect();
        Some(MoveRecord {
            action: best.choose(rng)?,
            search: Some(SearchRecord::new(self.replay.value_of_margin(result as f32), &policy)),
        })
    }
}
