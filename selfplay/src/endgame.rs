//! Plays the end of a game with the exact solver, where that is cheaper than searching. Those moves get exact value and
//! policy targets.

use rand::seq::IteratorRandom;
use spar_games::{Goal, MoveRecord, Patience, Position, Rules, SearchRecord, Solver};
use spar_search::Rng;
use spar_worker::Stop;

pub(crate) struct EndgameSolver {
    /// None if the game has no solver.
    solver: Option<Box<dyn Solver>>,
    max_nodes: u64,
    /// Polled while solving. One round may solve thousands of positions, which is too long for a halt to wait.
    pub halt: Stop,
}

impl EndgameSolver {
    /// Solves positions that are expected to take fewer than `max_nodes`, and gives up on any that takes more.
    pub fn new(rules: &Rules, max_nodes: u64) -> Self {
        Self { solver: rules.solver(), max_nodes, halt: Stop::default() }
    }

    /// A random one of the moves that keep the best result. The policy target is uniform over them. None if the position
    /// is too deep, or on a halt.
    pub fn solve(&mut self, position: &Position, rng: &mut Rng) -> Option<MoveRecord> {
        let solver =
            self.solver.as_mut().filter(|solver| solver.expected_nodes(position) < self.max_nodes as f64)?;
        let give_up = |visited| visited > self.max_nodes || self.halt.is_set();
        let scores = solver.score_actions(position, Goal::Result, &mut Patience::until(&give_up))?;
        let result = scores.iter().map(|&(_, score)| score).max()?;
        let best = scores.iter().filter(|&&(_, score)| score == result).map(|&(action, _)| action);
        let share = 1.0 / best.clone().count() as f32;
        let policy: Vec<_> = best.clone().map(|action| (action, share)).collect();
        Some(MoveRecord {
            action: best.choose(rng)?,
            search: Some(SearchRecord::new(result as f32, &policy)),
        })
    }
}
