//! Chess's conventions in files.

use cozy_chess::util::display_san_move;

use super::{Chess, actions, epd::Epd, san};
use crate::{
    Action, Position,
    notation::{Cause, FileFormat, Notation, ProblemFormat, text::snippet},
};

/// What servers and programs write in the tag `Variant` for ordinary chess.
const STANDARD_VARIANTS: [&str; 6] = ["standard", "normal", "classical", "from position", "fromposition", "setup"];
/// The symbols of annotators that some programs leave outside a comment.
const REMARKS: [&str; 19] =
    ["e.p.", "ep", "N", "TN", "=", "+=", "=+", "+/=", "=/+", "+-", "-+", "+/-", "-/+", "±", "∓", "⩲", "⩱", "∞", "+"];

#[derive(Debug)]
pub(super) struct ChessNotation;

impl Notation for ChessNotation {
    fn parse_word(&self, position: &Position, word: &str) -> Option<Action> {
        let board = &position.downcast::<Chess>()?.board;
        let chess_move = san::parse(board, word)?;
        Some(Action(actions::encode(board, board.piece_on(chess_move.from)?, chess_move) as u16))
    }

    fn pgn_name(&self, position: &Position, action: Action) -> Option<String> {
        let board = &position.downcast::<Chess>()?.board;
        Some(display_san_move(board, actions::decode(board, action.index())).to_string())
    }

    fn is_remark(&self, word: &str) -> bool {
        REMARKS.contains(&word)
    }

    fn has_two_sides(&self) -> bool {
        true
    }

    fn move_number(&self, position: &Position) -> usize {
        position.downcast().map_or(1, Chess::move_number)
    }

    fn side_tags(&self) -> [&'static str; 2] {
        ["White", "Black"]
    }

    fn is_result_text(&self, word: &str) -> bool {
        word == "1/2"
    }

    fn is_default_variant(&self) -> bool {
        true
    }

    fn check_variant(&self, variant: &str) -> Result<(), Cause> {
        if variant == "chess" || STANDARD_VARIANTS.contains(&variant) {
            return Ok(());
        }
        Err(Cause::OtherGame { text: snippet(variant), wanted: "chess" })
    }

    fn protocol_name(&self) -> Option<&'static str> {
        Some("Chess")
    }

    fn problems(&self) -> Option<&dyn ProblemFormat> {
        Some(&Epd)
    }

    fn formats(&self) -> &'static [&'static dyn FileFormat] {
        &[&Epd]
    }
}
