//! The interface of exact solvers, and what they share. A game's own solver is in that game's folder.

mod exhaustive;
mod null_window;
mod transposition_table;

pub use exhaustive::ExhaustiveSolver;
pub(crate) use null_window::mtdf;
pub use transposition_table::solver_table_bytes;
pub(crate) use transposition_table::{Entry, TranspositionTable};

use crate::{Action, Position};

/// How much a solver has to prove.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// A win, a draw or a loss, as a score of 1, 0 or -1. This is several times faster.
    Result,
    /// The game's own score: the disc difference in Reversi, with empty squares going to the winner, and in
    /// Connect Four one more than the pieces that the winner has left.
    Score,
}

/// The outcome of perfect play.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Solution {
    /// A move that achieves it, unless the game is over.
    pub action: Option<Action>,
    /// For the player to move. Positive is a win.
    pub score: i32,
}

impl Solution {
    /// A score for the player to move, and a move that achieves it.
    pub const fn new(action: Option<Action>, score: i32) -> Self {
        Self { action, score }
    }
}

/// The conventional name of [`Patience`].
pub type NodeBudget<'a> = Patience<'a>;

/// A solver's node budget: it counts the nodes, and asks now and then whether the solver should give up.
#[doc(alias = "budget")]
pub struct Patience<'a> {
    pub(crate) nodes: u64,
    next_check: u64,
    give_up: &'a dyn Fn(u64) -> bool,
}

impl<'a> Patience<'a> {
    /// `give_up` is told the nodes so far, about every tenth of a millisecond.
    pub fn until(give_up: &'a dyn Fn(u64) -> bool) -> Self {
        Self { nodes: 0, next_check: 0, give_up }
    }

    /// Never gives up.
    pub fn endless() -> Self {
        Self::until(&|_| false)
    }

    /// The nodes so far.
    pub fn nodes(&self) -> u64 {
        self.nodes
    }

    /// Counts a node. None means that the solver must give up.
    #[inline]
    pub fn visit(&mut self) -> Option<()> {
        self.nodes += 1;
        if self.nodes >= self.next_check {
            if (self.give_up)(self.nodes) {
                return None;
            }
            self.next_check = self.nodes + 2048;
        }
        Some(())
    }
}

/// Solves positions of one game, remembering what it can between them.
pub trait Solver: Send {
    /// The score of perfect play, and a move that achieves it. None if `patience` ran out.
    ///
    /// # Panics
    /// If the position belongs to another game.
    fn solve(&mut self, position: &Position, goal: Goal, patience: &mut Patience<'_>) -> Option<Solution>;

    /// A rough guess at the nodes that [`Goal::Result`] takes, to decide whether trying is worth it.
    fn expected_nodes(&self, position: &Position) -> f64;

    /// The score of each legal action, for the player who makes it.
    fn score_actions(
        &mut self,
        position: &Position,
        goal: Goal,
        patience: &mut Patience<'_>,
    ) -> Option<Vec<(Action, i32)>> {
        let score = |action| {
            let mut next = position.clone();
            if !next.play(action) {
                return None;
            }
            let score = self.solve(&next, goal, patience)?.score;
            Some((action, if next.to_move() == position.to_move() { score } else { -score }))
        };
        position.legal_actions().map(score).collect()
    }
}
