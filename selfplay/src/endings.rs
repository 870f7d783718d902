//! Plays the end of a game with the exact solver, where that is cheaper than searching. Its targets are the truth.

use rand::seq::IteratorRandom;
use spar_games::{Goal, MoveRecord, Patience, Position, Rules, SearchRecord, Solver};
use spar_protocol::Stop;
use spar_search::Rng;

pub(crate) struct Endings {
    solver: Option<Box<dyn Solver>>,
    nodes: u64,
    /// One round may solve thousands of positions, so it cannot be waited for.
    pub halt: Stop,
}

impl Endings {
    /// Solves positions that are expected to take fewer than `nodes`, and gives up on any that takes more.
    pub fn new(rules: &Rules, nodes: u64) -> Self {
        Self { solver: rules.solver(), nodes, halt: Stop::default() }
    }

    /// One of the moves that keep the best result, all of which share the policy. None if it is out of reach, or on a halt.
    pub fn solve(&mut self, position: &Position, rng: &mut Rng) -> Option<MoveRecord> {
        let solver =
            self.solver.as_mut().filter(|solver| solver.expected_nodes(position) < self.nodes as f64)?;
        let give_up = |visited| visited > self.nodes || self.halt.is_set();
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
