//! Tells the text formats apart.

use super::{Format, ggf, pgn_split, text::is_separator, transcript};
use crate::Rules;

/// Room for any title or preamble, without replaying the whole of a file that holds no game.
const LINES_TRIED: usize = 1_000;

/// The format of the first line that clearly has one.
pub(super) fn text_format(text: &str, rules: &Rules) -> Format {
    let lines = text.lines().map(|line| line.trim_matches(is_separator));
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with(['%', '#'])).take(LINES_TRIED);
    let format = lines.find_map(|line| {
        if pgn_split::starts_game(line) {
            Some(Format::Pgn)
        } else if ggf::find_game(line).is_some() {
            Some(Format::Ggf)
        } else {
            transcript::read_line(line, rules).is_ok().then_some(Format::Transcript)
        }
    });
    // The `(;` of a GGF game may stand on a line of its own.
    format.or_else(|| ggf::find_game(text).map(|_| Format::Ggf)).unwrap_or(Format::Transcript)
}
