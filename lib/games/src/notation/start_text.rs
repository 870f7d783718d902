//! A starting position as one piece of text: PGN's `FEN` tag, a table's cell, or an engine's request.

use super::{
    Cause, SetUp, WriteError, WrittenGame,
    text::{is_separator, one_line, shortened, snippet},
};
use crate::{Position, Rules};

/// Reads a general game's own text for a position, or another game's board or FEN.
pub fn parse_position(text: &str, rules: &Rules) -> Result<Position, Cause> {
    let text = text.trim();
    let Some(positions) = rules.notation.positions().filter(|positions| positions.starts(text)) else {
        return Ok(read(text, rules)?.0);
    };
    let ((position, _), rest) = positions.read_start(text)?;
    if !rest.chars().all(is_separator) {
        return Err(Cause::syntax("nothing after the position", rest));
    }
    Ok(position)
}

/// Reads the value of a `FEN` tag.
pub(super) fn read(text: &str, rules: &Rules) -> Result<SetUp, Cause> {
    if let Some(positions) = rules.notation.positions() {
        return positions.read_fen(text);
    }
    let invalid = |why: &str| Cause::BadPosition { text: snippet(text), why: shortened(why) };
    if !rules.is_general {
        return Err(invalid("this game has no notation for positions"));
    }
    let position = rules.parse_position(text).map_err(|why| invalid(&why))?;
    let side = position.to_move();
    Ok((position, side))
}

/// The value of a `FEN` tag.
pub(super) fn write(game: &WrittenGame, rules: &Rules) -> Result<String, WriteError> {
    if let Some(positions) = rules.notation.positions() {
        return Ok(positions.write_fen(&game.start));
    }
    let reads_back = |text: &String| rules.parse_position(text).is_ok_and(|read| read == game.start);
    let text = game.tags.position.as_deref().map(|text| one_line(text).trim().to_owned());
    game.start.position_text().or(text.filter(reads_back)).ok_or(WriteError::Start(rules.name))
}
