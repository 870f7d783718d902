//! PSQ, in which Piskvork and Gomocup save Gomoku games.

use std::iter;

use super::Gomoku15;
use crate::{
    Action, Game, Rules,
    notation::{
        Cause, Contents, Entries, FileError, FileFormat, Format, Tags, WrittenGame,
        replay::Replay,
        text::{entry_lines, is_separator, snippet, split_while, strip_any_case, tag_value},
        words::{is_digits, is_name},
    },
};

/// Gomocup's tournaments whose rules take away wins that five in a row would give.
const OTHER_RULES: [&str; 2] = ["renju", "caro"];

type Line<'a> = (usize, &'a str);

pub(super) struct Psq;

impl FileFormat for Psq {
    fn format(&self) -> Format {
        Format::Psq
    }

    fn matches_line(&self, line: &str) -> bool {
        board_size(line).is_some()
    }

    /// A move such as `4,5` could be Connect Four's columns and a score.
    fn resembles_problems(&self) -> bool {
        true
    }

    fn read(&self, file: Contents<'_>, rules: &Rules) -> Result<Entries<WrittenGame>, FileError> {
        read(file.text, rules)
    }
}

/// The columns and rows of a header such as `Piskvorky 15x15, 11:11, 0`.
fn board_size(line: &str) -> Option<(usize, usize)> {
    let size = strip_any_case(line, "piskvorky")?.trim_start();
    let (cols, rows) = split_while(size, |c| !is_separator(c)).0.split_once('x')?;
    cols.parse().ok().zip(rows.parse().ok())
}

fn read(text: &str, rules: &Rules) -> Result<Entries<WrittenGame>, FileError> {
    if rules.family != Gomoku15::FAMILY {
        return Err(FileError::OtherGame { found: "Gomoku (PSQ)", wanted: rules.name });
    }
    // A file has one game, but several files may have been joined.
    let mut lines = entry_lines(text);
    let games = iter::from_fn(move || {
        let (line, size) = lines.find_map(|(number, line)| Some((number, board_size(line)?)))?;
        Some((line, size, lines.clone().take_while(|(_, line)| board_size(line).is_none())))
    });
    Entries::gather(games, |(line, size, body)| {
        check_size(size, rules).map_err(|cause| (Some(line), cause))?;
        read_game(body, rules).map_err(|(line, cause)| (Some(line), cause))
    })
}

fn check_size((cols, rows): (usize, usize), rules: &Rules) -> Result<(), Cause> {
    match [cols, rows].into_iter().find(|&side| side != rules.geometry.cols) {
        Some(found) => Err(Cause::BoardSize { found, wanted: rules.geometry.cols }),
        None => Ok(()),
    }
}

/// The moves come first. Then may follow the players' programs, a code for errors, and the tournament.
fn read_game<'a>(
    lines: impl Iterator<Item = Line<'a>>,
    rules: &Rules,
) -> Result<WrittenGame, (usize, Cause)> {
    let mut replay = Replay::new(rules, None);
    let mut tags = Tags::default();
    let mut in_moves = true;
    for (number, line) in lines {
        let fields: Vec<_> = line.split(is_separator).filter(|field| !field.is_empty()).take(4).collect();
        match fields[..] {
            [result, name, ..] if is_digits(result) && is_name(name) => {
                if OTHER_RULES.iter().any(|other| name.to_lowercase().contains(other)) {
                    return Err((number, Cause::OtherGame { text: snippet(name), wanted: rules.name }));
                }
                tags.event = tag_value(name);
            }
            [col, row] | [col, row, _] if in_moves && is_digits(col) => {
                if !square(col, row, rules).is_some_and(|action| replay.play(action)) {
                    return Err((number, replay.why_illegal(line)));
                }
                continue;
            }
            [_, row, ..] if is_digits(row) && line.contains(',') => {
                return Err((number, Cause::syntax("column,row,time, before the names", line)));
            }
            [code] if code.parse::<i64>().is_ok() => {}
            _ if tags.first.is_none() => tags.first = program_name(line),
            _ if tags.second.is_none() => tags.second = program_name(line),
            _ => {}
        }
        in_moves = false;
    }
    Ok(replay.finish(tags))
}

/// Columns and rows count from 1.
fn square(col: &str, row: &str, rules: &Rules) -> Option<Action> {
    let size = rules.geometry.cols;
    let index = |text: &str| text.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < size);
    Some(Action((index(row)? * size + index(col)?) as u16))
}

fn program_name(file: &str) -> Option<String> {
    tag_value(file.trim_end_matches(".zip").trim_end_matches(".exe"))
}
