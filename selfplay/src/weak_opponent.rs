//! A baseline that takes one seat for the first part of a training game.
//!
//! A network that only meets itself never sees the positions that weak play leads to, and can lose from them. Each position
//! is still searched, so that it has the usual targets. Only the move that is played is the baseline's.

use rand::RngExt;
use spar_games::Player;
use spar_search::{Baseline, Rng};

#[derive(Clone, Copy)]
pub(crate) struct WeakOpponent {
    pub side: Player,
    pub baseline: Baseline,
    /// It leaves once the game has this many moves.
    pub moves: usize,
}

impl WeakOpponent {
    /// The random or the greedy player, on either side.
    pub fn draw(moves: usize, rng: &mut Rng) -> Self {
        let side = Player::of_seat(rng.random_range(0..2));
        let baseline = if rng.random_bool(0.5) { Baseline::Greedy } else { Baseline::Random };
        Self { side, baseline, moves }
    }
}
