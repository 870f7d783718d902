//! Exact values by visiting every position: for tiny games, and the yardstick for the faster solvers.

use std::collections::HashMap;

use super::{Goal, Patience, Solution, Solver};
use crate::{Action, Game, Player, Position};

/// Solves any game by plain minimax, remembering every position that it has seen.
#[derive(Debug)]
pub struct ExhaustiveSolver<G> {
    /// For the first player.
    known: HashMap<G, f32>,
}

impl<G: Game> Default for ExhaustiveSolver<G> {
    fn default() -> Self {
        Self { known: HashMap::new() }
    }
}

impl<G: Game> ExhaustiveSolver<G> {
    /// The result under perfect play, 1, 0 or -1, for `player`.
    pub fn value(&mut self, game: &G, player: Player) -> f32 {
        let side = |player| if player == Player::First { 1.0 } else { -1.0 };
        if let Some(outcome) = game.outcome() {
            return outcome.value_for(player);
        }
        if let Some(known) = self.known.get(game) {
            return known * side(player);
        }
        let best = game.legal_actions().map(|action| self.action_value(game, action)).fold(-1.0, f32::max);
        let for_first = best * side(game.to_move());
        self.known.insert(game.clone(), for_first);
        for_first * side(player)
    }

    /// The result of an action under perfect play, for the player who makes it.
    pub fn action_value(&mut self, game: &G, action: Action) -> f32 {
        let mut next = game.clone();
        next.play(action);
        self.value(&next, game.to_move())
    }
}

/// Only for games that it can finish at once: it never gives up.
impl<G: Game> Solver for ExhaustiveSolver<G> {
    fn solve(&mut self, position: &Position, _: Goal, _: &mut Patience<'_>) -> Option<Solution> {
        let game = position.downcast::<G>().expect("a solver is given positions of its own game");
        let value = self.value(game, game.to_move());
        let action = game.legal_actions().find(|&action| self.action_value(game, action) == value);
        Some(Solution { action, score: value as i32 })
    }

    fn expected_nodes(&self, _: &Position) -> f64 {
        0.0
    }
}
