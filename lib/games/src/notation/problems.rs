//! Solved positions: OBF for the Reversi games, and lines of columns and scores for Connect Four.

use super::{
    BadEntry, Cause, FileError, Format,
    board::Board,
    decode_text, detect, foreign,
    limits::{Entries, check_size},
    problem_table::ProblemTable,
    replay::{Replay, strip_pass},
    table::Table,
    text::{entry_lines, is_separator},
    words::{Spelling, is_name, words},
    wthor,
};
use crate::{Action, ConnectFour, Player, Position, Reversi6, Reversi8, Rules};

/// A position, with whatever scores its line gives. Scores are as written, for [`named`](Self::named).
#[derive(Clone)]
pub struct Problem {
    /// Its line in the file, from 1.
    pub line: usize,
    /// The position, which may be finished.
    pub position: Position,
    /// The side that the line says is to move.
    pub named: Player,
    /// Whether the named side has to pass, so that `position` has the other to move. False once finished.
    pub passed: bool,
    /// The score after each listed move. A side that has to pass has none.
    pub scores: Vec<(Action, i32)>,
    /// The highest score on the line, including one written for a pass or with no move.
    pub best: Option<i32>,
}

/// What a file of positions holds.
#[derive(Clone)]
pub struct ProblemFile {
    /// The good positions, in order: at least one.
    pub problems: Vec<Problem>,
    /// The first [`MAX_BAD_ENTRIES`](super::MAX_BAD_ENTRIES) bad ones.
    pub bad: Vec<BadEntry>,
    /// How many more were bad.
    pub more_bad: usize,
}

/// Reads positions, one a line, with or without scores. A bad line is listed, and leaves the others usable.
pub fn read_problems(bytes: &[u8], rules: &Rules) -> Result<ProblemFile, FileError> {
    check_size(bytes)?;
    foreign::check_signature(bytes)?;
    if Board::of(rules).is_none() && !rules.is::<ConnectFour>() {
        return Err(FileError::NoProblemFormat(rules.name));
    }
    if wthor::has_header(bytes) {
        return Err(FileError::NotPositions(Format::Wthor));
    }
    let text = decode_text(bytes);
    let format = detect::text_format(&text, rules)?;
    let mut read = match Table::candidates(&text).into_iter().find_map(ProblemTable::of) {
        Some(table) => Entries::gather_from(
            || table.lines(),
            |(line, text)| {
                text.and_then(|text| read_line(line, &text, rules)).map_err(|cause| (Some(line), cause))
            },
        )?,
        None => Entries::gather(entry_lines(&text), |(line, text)| {
            read_line(line, text, rules).map_err(|cause| (Some(line), cause))
        })?,
    };
    read.check_is_text(&text)?;
    // A line of PSQ, or of PGN, can pass for columns and a score.
    if format == Format::Psq || format != Format::Transcript && read.good.len() < read.bad.len() {
        return Err(FileError::NotPositions(format));
    }
    if !read.good.is_empty() {
        return Ok(ProblemFile { problems: read.good, bad: read.bad, more_bad: read.more_bad });
    }
    let fits =
        |other: &Rules| entry_lines(&text).take(20).any(|(line, text)| read_line(line, text, other).is_ok());
    Err(
        match [Rules::of::<Reversi8>(), Rules::of::<Reversi6>(), Rules::of::<ConnectFour>()]
            .into_iter()
            .find(fits)
        {
            Some(found) => FileError::OtherGame { found: found.name, wanted: rules.name },
            None => FileError::NoProblems(read.bad.swap_remove(0)),
        },
    )
}

fn read_line(line: usize, text: &str, rules: &Rules) -> Result<Problem, Cause> {
    match Board::of(rules) {
        Some(board) => read_obf(line, text, board),
        None => read_columns(line, text, rules),
    }
}

fn read_obf(line: usize, text: &str, board: Board) -> Result<Problem, Cause> {
    let ((position, named), items) = board.read_start(text)?;
    let stuck = position.to_move() != named;
    let (mut scores, mut best) = (Vec::new(), None);
    let items = items.split(';').map(|item| item.trim_matches(is_separator));
    for item in items.filter(|item| !item.is_empty() && !is_title(item)) {
        let (name, written) =
            item.split_once(':').map_or((None, item), |(name, rest)| (Some(name.trim()), rest));
        let score = score(written, board.squares())?;
        best = best.max(Some(score));
        let Some(name) = name.filter(|name| !(stuck && strip_pass(name) == Some(""))) else { continue };
        let action = position.parse_action(name).filter(|_| !stuck);
        let action = action.ok_or_else(|| Cause::syntax("a legal move of the side to move", name))?;
        if scores.iter().any(|&(scored, _)| scored == action) {
            return Err(Cause::syntax("one score for each move", item));
        }
        scores.push((action, score));
    }
    Ok(Problem { line, passed: stuck && position.outcome().is_none(), position, named, scores, best })
}

/// Whether an item names the position, as `FFO 40` does.
fn is_title(item: &str) -> bool {
    is_name(item)
        && !item.contains([':', '+', '-'])
        && !words(item).any(|word| Spelling::Squares.is_moves(word))
}

fn read_columns(line: usize, text: &str, rules: &Rules) -> Result<Problem, Cause> {
    let (columns, rest) = text.split_once(is_separator).unwrap_or((text, ""));
    let mut replay = Replay::new(rules, None);
    replay.play_text(columns)?;
    let (position, geometry) = (replay.position().clone(), rules.geometry);
    let words: Vec<_> =
        rest.split(is_separator).filter(|word| !word.is_empty()).take(geometry.cols + 1).collect();
    let mut scores = Vec::new();
    let best = match words[..] {
        [] => None,
        [only] => Some(score(only, geometry.squares())?),
        _ if words.len() != geometry.cols => {
            return Err(Cause::syntax("one score, or one for each column", rest));
        }
        _ => {
            for (column, word) in words.into_iter().enumerate() {
                match position.legal_actions().find(|action| action.index() % geometry.cols == column) {
                    Some(action) => scores.push((action, score(word, geometry.squares())?)),
                    None if word == "-" => {}
                    None => return Err(Cause::syntax("- for a column that cannot be played", word)),
                }
            }
            scores.iter().map(|&(_, score)| score).max()
        }
    };
    Ok(Problem { line, named: position.to_move(), position, passed: false, scores, best })
}

fn score(text: &str, squares: usize) -> Result<i32, Cause> {
    let text = text.trim();
    // Word processors and spreadsheets change the minus sign and add decimals.
    let plain = text.replace(['−', '–'], "-");
    let whole = plain.split_once('.').filter(|(_, decimals)| decimals.bytes().all(|byte| byte == b'0'));
    let score = whole.map_or(&*plain, |(whole, _)| whole).parse::<i32>().ok();
    score
        .filter(|score| score.unsigned_abs() as usize <= squares)
        .ok_or_else(|| Cause::syntax("a whole score no larger than the board", text))
}
