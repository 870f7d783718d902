//! The Universal Chess Interface.

mod controller;
mod engine_side;
mod go;
mod info;
mod settings;

pub(super) use controller::UciController;
pub use engine_side::serve;
pub(crate) use settings::UciSettings;
use spar_games::Rules;

/// What `startpos` means, whatever start a run has.
const STANDARD_FEN: &str = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";

/// Whether UCI can carry this game.
pub fn supports(rules: &Rules) -> bool {
    rules.protocol_name() == "Chess"
}
