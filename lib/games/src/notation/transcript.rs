//! Transcripts: one game a line.

use super::{
    Cause, Entries, FileError, SetUp, Tags, WriteError, WrittenGame,
    line_layout::LineLayout,
    replay::{Replay, written_moves},
    text::entry_lines,
    word_line,
    words::{Spelling, is_number, words},
};
use crate::Rules;

pub(super) fn read(text: &str, rules: &Rules) -> Result<Entries<WrittenGame>, FileError> {
    if rules.is_general {
        return Entries::gather(entry_lines(text), |(number, line)| {
            word_line::read(line, None, rules).map_err(|cause| (Some(number), cause))
        });
    }
    let layout = LineLayout::of(entry_lines(text).map(|(_, line)| line), Spelling::of(rules), rules);
    Entries::gather(entry_lines(text), |(number, line)| {
        read_line(line, &layout, rules).map_err(|cause| (Some(number), cause))
    })
}

fn read_line(line: &str, layout: &LineLayout, rules: &Rules) -> Result<WrittenGame, Cause> {
    let (start, rest) = split_start(line, rules)?;
    let (moves, opening) = match start {
        Some(_) if words(rest).all(|word| is_number(word) && word != "--") => ("", None),
        Some(_) if scores_a_move(rest) => return Err(Cause::SolvedPosition),
        _ => layout.split(rest, rules)?,
    };
    let replay = Replay::of_pieces(rules, start, &[(0, moves)]).map_err(|(_, cause)| cause)?;
    Ok(replay.finish(Tags { opening, ..Tags::default() }))
}

/// Whether a text starts as `G8:+18` does, which is not a move that was played.
fn scores_a_move(text: &str) -> bool {
    text.split_once(':').is_some_and(|(name, _)| words(name).map(str::len).eq([2]))
}

/// The board at the start of a line, if there is one, and what follows it.
pub(super) fn split_start<'a>(line: &'a str, rules: &Rules) -> Result<(Option<SetUp>, &'a str), Cause> {
    match rules.notation.positions().filter(|positions| positions.starts(line)) {
        Some(positions) => positions.read_start(line).map(|(start, rest)| (Some(start), rest)),
        None => Ok((None, line)),
    }
}

/// Whether a line is a game with nothing around it. With a name it might be the title of a file in another format.
pub(super) fn is_bare_game(line: &str, rules: &Rules) -> bool {
    if rules.is_general {
        return word_line::read(line, None, rules).is_ok();
    }
    split_start(line, rules)
        .is_ok_and(|(start, moves)| Replay::of_pieces(rules, start, &[(0, moves)]).is_ok())
}

pub(super) fn write(game: &WrittenGame, rules: &Rules) -> Result<String, WriteError> {
    if rules.is_general {
        return word_line::write(game, rules);
    }
    let names: Vec<_> = written_moves(game)?.into_iter().map(|written| written.name).collect();
    let is_standard = game.has_standard_start(rules);
    let start = match rules.notation.positions() {
        _ if is_standard && !names.is_empty() => String::new(),
        Some(positions) => format!("{}; ", positions.write(&game.start)),
        None if is_standard => return Err(WriteError::NoMoves),
        None => return Err(WriteError::Start(rules.name)),
    };
    // Moves are run together unless that would read back as other moves.
    let joined = names.concat();
    let mut replay = Replay::new(rules, Some((game.start.clone(), game.start.to_move())));
    let reads_back = replay.play_text(&joined).is_ok() && replay.moves == game.moves;
    let line = start + &if reads_back { joined } else { names.join(" ") };
    Ok(format!("{}\n", line.trim_end()))
}
