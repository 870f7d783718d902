//! What the controllers share in reading an outside engine's replies.

use spar_games::{Action, Position, Rules, notation};

use super::process::quote;
use crate::MoveError;

/// The text after a reply's marker. None unless the line starts with the marker, and for a rule or a box of a start-up
/// banner, such as `=====` or `= Name =`.
pub(super) fn text_after<'a>(marker: &str, line: &'a str) -> Option<&'a str> {
    let rest = line.strip_prefix(marker)?;
    let is_rule = rest.starts_with(|c: char| c.is_ascii_punctuation());
    let is_box = rest.ends_with('=');
    (!is_rule && !is_box).then(|| rest.trim())
}

/// The legal move that an engine named. Anything else is a resignation or a forfeit.
pub(super) fn legal_move(name: &str, position: &Position, rules: &Rules) -> Result<Action, MoveError> {
    match notation::parse_gtp_name(position, name, rules) {
        Some(action) => Ok(action),
        None if name.to_lowercase() == "resign" => Err(MoveError::Resigned),
        None => Err(MoveError::Forfeit(format!("it played the illegal move {}", quote(name)))),
    }
}

/// Lines that engines print at start-up, and that no protocol may take for a reply.
#[cfg(test)]
pub(super) const BANNERS: [&str; 7] =
    ["==========", "=-=-=-", "= Engine 1.0 =", "???", "===", "Edax version 4.6", ""];
