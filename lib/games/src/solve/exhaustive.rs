//! Exact values by visiting every position: for tiny games, and the reference for the faster solvers.

use std::collections::HashMap;

use super::{Goal, Patience, Solution, Solver};
use crate::{Action, Game, Player, Position, after};

/// The memory is cleared beyond this many positions, in case the game is too large after all.
const MAX_KNOWN: usize = 1 << 20;

/// Solves a tiny game by plain minimax, remembering the positions that it has seen. It expects every position to be
/// within reach, so self-play searches nothing unless `selfplay.solver_nodes` is 0.
#[derive(Debug)]
pub struct ExhaustiveSolver<G> {
    /// The value of each solved position, for the first player.
    known: HashMap<G, f32>,
}

impl<G: Game> Default for ExhaustiveSolver<G> {
    fn default() -> Self {
        Self { known: HashMap::new() }
    }
}

impl<G: Game> ExhaustiveSolver<G> {
    /// The result under perfect play, 1, 0 or -1, for `player`.
    #[doc(hidden)]
    pub fn value(&mut self, game: &G, player: Player) -> f32 {
        self.search(game, player, &mut Patience::endless()).expect("it never gives up")
    }

    /// The result of an action under perfect play, for the player who makes it.
    #[doc(hidden)]
    pub fn action_value(&mut self, game: &G, action: Action) -> f32 {
        self.value(&after(game, action), game.to_move())
    }

    fn search(&mut self, game: &G, player: Player, patience: &mut Patience<'_>) -> Option<f32> {
        let side = |player| if player == Player::First { 1.0 } else { -1.0 };
        if let Some(outcome) = game.outcome() {
            return Some(outcome.value_for(player));
        }
        if let Some(known) = self.known.get(game) {
            return Some(known * side(player));
        }
        patience.visit()?;
        let mut best = -1.0_f32;
        for action in game.legal_actions() {
            best = best.max(self.search(&after(game, action), game.to_move(), patience)?);
        }
        let for_first = best * side(game.to_move());
        self.known.insert(game.clone(), for_first);
        Some(for_first * side(player))
    }
}

impl<G: Game> Solver for ExhaustiveSolver<G> {
    fn solve(&mut self, position: &Position, _: Goal, patience: &mut Patience<'_>) -> Option<Solution> {
        let game = position.downcast::<G>().expect("a solver is given positions of its own game");
        if self.known.len() > MAX_KNOWN {
            self.known.clear();
        }
        let value = self.search(game, game.to_move(), patience)?;
        let action = game.legal_actions().find(|&action| self.action_value(game, action) == value);
        Some(Solution { action, score: value as i32 })
    }

    fn expected_nodes(&self, _: &Position) -> f64 {
        0.0
    }
}
