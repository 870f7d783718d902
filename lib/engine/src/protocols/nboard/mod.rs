//! The NBoard protocol, version 2, for Reversi. It sends games as GGF, and passes are explicit.

mod controller;
mod engine_side;

pub(super) use controller::NBoardController;
pub use engine_side::serve;
use spar_games::{Rules, notation::Format};

/// Whether NBoard can carry this game.
pub fn supports(rules: &Rules) -> bool {
    rules.has_format(Format::Ggf)
}
