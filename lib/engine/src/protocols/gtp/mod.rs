//! The Go Text Protocol, version 2, as programs for Go, Othello, Gomoku and Hex speak it.

mod analysis;
mod board;
mod controller;
mod engine_side;
mod final_status;
mod go_commands;
mod passing_board;
mod placement_board;
mod time;

pub(super) use controller::GtpController;
pub use engine_side::{GtpArgs, serve};
use spar_games::{Player, Rules, notation::StoneGame};

/// The text of a success or of a failure.
type Reply = Result<String, String>;

const SYNTAX_ERROR: &str = "syntax error";

/// Whether GTP can carry this game. It knows a board and two colours, and neither dice nor points.
pub fn supports(rules: &Rules) -> bool {
    rules.is_minimax() && rules.geometry.has_board() && !super::uci::supports(rules)
}

/// The game's stones, if it is Go or a game like it, with komi and a pass that is always legal.
fn as_go(rules: &Rules) -> Option<&'static dyn StoneGame> {
    rules.notation.stones().filter(|game| game.playable_komi(rules).is_some())
}

fn colour_name(side: Player) -> &'static str {
    if side == Player::First { "black" } else { "white" }
}

fn parse_colour(word: &str) -> Result<Player, String> {
    match word {
        "b" | "black" => Ok(Player::First),
        "w" | "white" => Ok(Player::Second),
        _ => Err(SYNTAX_ERROR.into()),
    }
}
