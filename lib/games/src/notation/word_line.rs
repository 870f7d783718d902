//! A general game's line of a transcript: an optional position and a slash, and then a word for each move.
//!
//! Its moves may be called `4` or `3-1`, so no word that could be a move's name is ever skipped.

use super::{
    Cause, Tags, WriteError, WrittenGame,
    replay::{Replay, written_moves},
    start_text,
    text::{is_separator, one_line, split_while},
    words::{is_digits, is_number},
};
use crate::Rules;

/// `position` is the start that a table gives in another column.
pub(super) fn read(line: &str, position: Option<&str>, rules: &Rules) -> Result<WrittenGame, Cause> {
    let (own_position, moves) = split_position(without_list_number(line));
    let position = own_position.or(position).map(|text| one_line(text).trim().to_owned());
    let start = position.as_ref().map(|text| start_text::read(text, rules)).transpose()?;
    let mut replay = Replay::new(rules, start);
    replay.play_text(without_scores(moves))?;
    Ok(replay.finish(Tags { position, ..Tags::default() }))
}

pub(super) fn write(game: &WrittenGame, rules: &Rules) -> Result<String, WriteError> {
    let mut words = Vec::new();
    if !game.has_standard_start(rules) {
        let position = start_text::write(game, rules)?;
        let would_be_cut = position.contains(['#', '%']) || position.starts_with(is_separator);
        if would_be_cut {
            return Err(WriteError::Start(rules.name));
        }
        words.push(format!("{position} /"));
    }
    words.extend(written_moves(game)?.into_iter().map(|written| written.name));
    if words.is_empty() {
        return Err(WriteError::NoMoves);
    }
    Ok(words.join(" ") + "\n")
}

/// Drops a place in a list, such as `12.` or `12)`.
fn without_list_number(line: &str) -> &str {
    let (word, rest) = split_while(line, |c| !is_separator(c));
    let is_list_number = word.strip_suffix(['.', ')']).is_some_and(is_digits);
    if is_list_number { rest } else { line }
}

/// The slash must follow a space, since one within a word is a hyphen, as in backgammon's `13/8`, or part of a FEN.
fn split_position(line: &str) -> (Option<&str>, &str) {
    match line.match_indices('/').find(|&(at, _)| line[..at].ends_with(char::is_whitespace)) {
        Some((at, _)) => (Some(line[..at].trim()), &line[at + 1..]),
        None => (None, line),
    }
}

/// Drops the last words if they are numbers that no move can be called, such as `+1`, `-1` and `0.5`.
fn without_scores(mut moves: &str) -> &str {
    let is_score = |word: &str| is_number(word) && (word.starts_with(['+', '-', '−']) || word.contains('.'));
    while let Some((rest, last)) = moves.rsplit_once(is_separator)
        && is_score(last)
    {
        moves = rest.trim_end_matches(is_separator);
    }
    moves
}
