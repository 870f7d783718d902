//! Files of solved positions. Each game reads its own lines, through its [`ProblemFormat`](super::ProblemFormat).

use super::{
    BadEntry, Cause, Entries, FileError, Format,
    detect::{self, TextFormat},
    entries::check_size,
    foreign,
    problem_table::ProblemTable,
    table::Table,
    text::{FileText, entry_lines, whole_lines},
};
use crate::{Action, Player, Position, Rules, builtin_rules};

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
    let problems = rules.notation.problems().ok_or(FileError::NoProblemFormat(rules.name))?;
    if let Some(binary) = detect::binary_format(bytes, rules) {
        return Err(FileError::NotPositions(binary.format()));
    }
    let file = FileText::decode(bytes);
    let detected = detect::text_format(&file.text, rules)?;
    let table = Table::candidates(&file.text)
        .into_iter()
        .find_map(|table| ProblemTable::of(table, problems.score_columns()));
    let read_line = |(line, text)| problems.read_line(line, text, rules).map_err(|cause| (Some(line), cause));
    let mut read = match table {
        _ if problems.has_free_text() => Entries::gather(whole_lines(&file.text), read_line)?,
        Some(table) => Entries::gather_from(
            || table.lines(rules.notation.positions()),
            |(line, text)| {
                text.and_then(|text| problems.read_line(line, &text, rules))
                    .map_err(|cause| (Some(line), cause))
            },
        )?,
        None => Entries::gather(entry_lines(&file.text), read_line)?,
    };
    read.check_is_text(&file)?;
    // Some lines of a file of games can pass for moves and a score.
    let holds_games = match detected {
        _ if matches!(detected.format(), Format::Transcript | Format::Epd) => false,
        TextFormat::OfGame(format) if format.resembles_problems() => true,
        _ => read.good.len() < read.bad.len(),
    };
    if holds_games {
        return Err(FileError::NotPositions(detected.format()));
    }
    if !read.good.is_empty() {
        return Ok(ProblemFile { problems: read.good, bad: read.bad, more_bad: read.more_bad });
    }
    Err(match builtin_rules().iter().find(|other| starts_with_problems(&file.text, other)) {
        Some(found) => FileError::OtherGame { found: found.name, wanted: rules.name },
        None => FileError::NoProblems(read.bad.swap_remove(0)),
    })
}

/// Whether one of a text's first lines is a position of this game.
fn starts_with_problems(text: &str, rules: &Rules) -> bool {
    let Some(problems) = rules.notation.problems() else { return false };
    entry_lines(text).take(20).any(|(line, text)| problems.read_line(line, text, rules).is_ok())
}

/// A whole score whose size is at most `squares`.
pub(crate) fn parse_score(text: &str, squares: usize) -> Result<i32, Cause> {
    let text = text.trim();
    // Word processors and spreadsheets change the minus sign and add decimals.
    let plain = text.replace(['−', '–'], "-");
    let whole = plain.split_once('.').filter(|(_, decimals)| decimals.bytes().all(|byte| byte == b'0'));
    let score = whole.map_or(&*plain, |(whole, _)| whole).parse::<i32>().ok();
    score
        .filter(|score| score.unsigned_abs() as usize <= squares)
        .ok_or_else(|| Cause::syntax("a whole score no larger than the board", text))
}
