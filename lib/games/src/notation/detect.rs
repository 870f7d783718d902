//! Tells the text formats apart. Only a table is known otherwise, by its header.

use super::{
    FileError, Format, foreign, ggf, pgn_split, psq,
    text::{entry_lines, is_separator},
    transcript,
    words::words,
};
use crate::Rules;

/// Room for any title or preamble, without replaying the whole of a file that holds no game.
const LINES_TRIED: usize = 1_000;

/// The format of the first line that clearly has one.
pub(super) fn text_format(text: &str, rules: &Rules) -> Result<Format, FileError> {
    let lines = text.lines().map(|line| line.trim_matches(is_separator));
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with(['%', '#'])).take(LINES_TRIED);
    let format = lines.find_map(|line| {
        if pgn_split::starts_game(line) {
            Some(if starts_numbered_list(line, rules) { Format::Transcript } else { Format::Pgn })
        } else if ggf::find_game(line).is_some() {
            Some(Format::Ggf)
        } else if psq::board_size(line).is_some() {
            Some(Format::Psq)
        } else {
            transcript::is_bare_game(line, rules).then_some(Format::Transcript)
        }
    });
    // The `(;` of a GGF game may stand on a line of its own.
    let format = format.or_else(|| ggf::find_game(text).map(|_| Format::Ggf)).unwrap_or(Format::Transcript);
    match format {
        Format::Ggf => foreign::check_not_sgf(text)?,
        Format::Transcript => foreign::check_not_markup(text)?,
        _ => {}
    }
    Ok(format)
}

/// Whether `1.` numbers a game and not a move. In PGN at most two moves follow it before `2.` does.
fn starts_numbered_list(line: &str, rules: &Rules) -> bool {
    let is_move_number = |word: &str| word.starts_with("2.");
    let Some((_, entry)) = entry_lines(line).next().filter(|_| line.starts_with("1.")) else { return false };
    !words(entry).any(is_move_number)
        && transcript::read(entry, rules).is_ok_and(|read| read.good.iter().any(|game| game.moves.len() > 2))
}
