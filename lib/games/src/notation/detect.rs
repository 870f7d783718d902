//! Tells the formats apart by their content. A table is recognised later, by its header.

use std::cell::LazyCell;

use super::{
    FileError, FileFormat, Format, WrittenGame, foreign, game_rows, pgn_split, sgf,
    text::{entry_lines, is_separator},
    transcript,
    words::words,
};
use crate::{Rules, builtin_rules};

/// Room for any title or preamble, without replaying the whole of a file that holds no game.
const LINES_TRIED: usize = 1_000;

/// Which reader a text needs.
#[derive(Clone, Copy)]
pub(super) enum TextFormat {
    Transcript,
    Pgn,
    Sgf,
    OfGame(&'static dyn FileFormat),
}

impl TextFormat {
    pub fn format(self) -> Format {
        match self {
            Self::Transcript => Format::Transcript,
            Self::Pgn => Format::Pgn,
            Self::Sgf => Format::Sgf,
            Self::OfGame(format) => format.format(),
        }
    }
}

/// The game's own formats, and then those of the built-in games.
pub(super) fn known_formats(rules: &Rules) -> Vec<&'static dyn FileFormat> {
    let mut formats = rules.notation.formats().to_vec();
    for &format in builtin_rules().iter().flat_map(|builtin| builtin.notation.formats()) {
        if formats.iter().all(|known| known.format() != format.format()) {
            formats.push(format);
        }
    }
    formats
}

pub(super) fn binary_format(bytes: &[u8], rules: &Rules) -> Option<&'static dyn FileFormat> {
    known_formats(rules).into_iter().find(|format| format.matches_bytes(bytes))
}

/// The format of the first line that clearly has one.
pub(super) fn text_format(text: &str, rules: &Rules) -> Result<TextFormat, FileError> {
    let is_sgf = LazyCell::new(|| sgf::is_sgf(text, rules));
    let known = known_formats(rules);
    let lines = text.lines().map(|line| line.trim_matches(is_separator));
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with(['%', '#'])).take(LINES_TRIED);
    let by_line = lines.find_map(|line| {
        if line.starts_with('(') && *is_sgf {
            Some(TextFormat::Sgf)
        } else if game_rows::is_header(line, rules) {
            // A name in a row below could look like any format.
            Some(TextFormat::Transcript)
        } else if pgn_split::starts_game(line) {
            Some(if starts_numbered_list(line, rules) { TextFormat::Transcript } else { TextFormat::Pgn })
        } else if let Some(&format) = known.iter().find(|format| format.matches_line(line)) {
            Some(TextFormat::OfGame(format))
        } else {
            transcript::is_bare_game(line, rules).then_some(TextFormat::Transcript)
        }
    });
    let by_text = || known.iter().copied().find(|format| format.matches_text(text)).map(TextFormat::OfGame);
    let detected = by_line.or_else(by_text).unwrap_or(TextFormat::Transcript);
    match detected {
        TextFormat::Transcript => foreign::check_not_markup(text)?,
        _ if detected.format() == Format::Ggf && *is_sgf => return Ok(TextFormat::Sgf),
        _ => {}
    }
    Ok(detected)
}

/// Whether `1.` numbers a game and not a move. In PGN at most two moves follow it before `2.` does. A general game's
/// turn may be of any length, so there the line must be a whole game.
fn starts_numbered_list(line: &str, rules: &Rules) -> bool {
    let is_move_number = |word: &str| word.starts_with("2.");
    let Some((_, entry)) = entry_lines(line).next().filter(|_| line.starts_with("1.")) else { return false };
    let is_more_than_a_turn = |game: &WrittenGame| {
        if !rules.has_two_sides() { game.end().outcome().is_some() } else { game.moves.len() > 2 }
    };
    !words(entry).any(is_move_number)
        && transcript::read(entry, rules).is_ok_and(|read| read.good.iter().any(is_more_than_a_turn))
}
