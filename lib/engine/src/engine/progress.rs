//! A search as it stands, for the protocols that show an engine's thinking.

use std::{cmp::Reverse, time::Duration};

use spar_games::Action;
use spar_search::{RootMove, Search};

/// A search in progress, or one that has just ended.
pub struct Progress<'a> {
    pub(super) search: &'a dyn Search,
    /// Leaves evaluated for this move.
    pub nodes: u64,
    /// The time since it began.
    pub elapsed: Duration,
}

impl Progress<'_> {
    /// The root's moves that have been visited, with the one that it would play first, and the others by visits and value.
    pub fn visited_moves(&self) -> Vec<RootMove> {
        let mut moves = self.search.root_moves();
        moves.retain(|root_move| root_move.visits > 0);
        moves.sort_by(|a, b| b.value.unwrap_or(0.0).total_cmp(&a.value.unwrap_or(0.0)));
        let best = self.search.best_action();
        moves.sort_by_key(|root_move| (Some(root_move.action) != best, Reverse(root_move.visits)));
        moves
    }

    /// The most visited line that begins with this move.
    pub fn principal_variation(&self, first: Action) -> Vec<Action> {
        self.search.principal_variation(first)
    }
}
