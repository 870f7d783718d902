//! The Go Text Protocol, version 2, as programs for Othello, Gomoku and Hex also speak it.

mod board;
mod controller;
mod engine_side;

pub(super) use controller::GtpController;
pub use engine_side::serve;
use spar_games::Rules;

/// Whether GTP can carry this game. It knows a board and two colours, and neither dice nor points.
pub fn supports(rules: &Rules) -> bool {
    rules.is_minimax() && rules.geometry.has_board()
}
