//! Transcripts: one game a line.

use super::{
    Cause, FileError, Tags, WriteError, WrittenGame,
    board::Board,
    limits::Entries,
    replay::{Replay, turns},
    text::{entry_lines, is_separator},
};
use crate::Rules;

pub(super) fn read(text: &str, rules: &Rules) -> Result<Entries<WrittenGame>, FileError> {
    Entries::gather(entry_lines(text), |(number, line)| {
        read_line(line, rules).map_err(|cause| (Some(number), cause))
    })
}

pub(super) fn read_line(line: &str, rules: &Rules) -> Result<WrittenGame, Cause> {
    let (start, moves) = match Board::of(rules) {
        Some(board) if Board::starts(line) => {
            let (start, moves) = line.split_once(';').unwrap_or((line, ""));
            (Some(board.read(start)?), without_score(moves))
        }
        Some(_) => (None, without_score(line)),
        None => (None, line),
    };
    let replay = Replay::of_pieces(rules, start, &[(0, moves)]).map_err(|(_, cause)| cause)?;
    Ok(replay.finish(Tags::default()))
}

/// Drops a last word such as `+4` or `34-30`, which no Reversi move resembles.
fn without_score(line: &str) -> &str {
    let is_score = |word: &str| {
        word.ends_with(|c: char| c.is_ascii_digit())
            && word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-'))
    };
    line.rsplit_once(is_separator).filter(|(_, last)| is_score(last)).map_or(line, |(moves, _)| moves)
}

pub(super) fn write(game: &WrittenGame, rules: &Rules) -> Result<String, WriteError> {
    let names: Vec<_> = turns(game)?.into_iter().map(|turn| turn.name).collect();
    let (joined, standard) = (names.concat(), game.has_standard_start(rules));
    let line = match Board::of(rules) {
        Some(_) if standard && !names.is_empty() => joined,
        Some(board) => format!("{}; {joined}", board.write(&game.start, 'X', "")),
        None if !standard => return Err(WriteError::Start(rules.name)),
        None if names.is_empty() => return Err(WriteError::NoMoves),
        None if read_line(&joined, rules).is_ok_and(|read| read.moves == game.moves) => joined,
        None => names.join(" "),
    };
    Ok(format!("{}\n", line.trim_end()))
}
