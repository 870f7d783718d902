//! The Generic Game Format of GGS and NBoard.

use std::iter;

use super::{
    BadEntry, Cause, FileError, Format, Tags, Termination, WriteError, WrittenGame,
    board::Board,
    error::snippet,
    limits::Entries,
    replay::{Replay, strip_pass, turns},
    text::{one_line, split_while, tag_value},
};
use crate::{Player, Rules};

/// GGF has no escapes, and other programs end a value at the first `]`, so what could end a value or a game
/// is written as in a URL.
const ESCAPES: [(char, &str); 5] = [('[', "%5B"), (']', "%5D"), ('\\', "%5C"), (';', "%3B"), ('%', "%25")];

/// Reads the first game of a text, such as the argument of NBoard's `set game`.
///
/// The vector has, for each pass that the text writes, the number of moves before it.
pub fn read_ggf_game(text: &str, rules: &Rules) -> Result<(WrittenGame, Vec<usize>), BadEntry> {
    let (replay, tags) = read_first(text, rules)?;
    let passes = replay.passes.clone();
    Ok((replay.finish(tags), passes))
}

/// Whose turn it is at the end of a text's first game, counting passes as turns.
///
/// In an unfinished game it differs from the side to move exactly when a pass is due and not yet written.
/// [`read_ggf_game`] cannot show that for a game with no moves.
pub fn ggf_turn(text: &str, rules: &Rules) -> Result<Player, BadEntry> {
    Ok(read_first(text, rules)?.0.turn)
}

fn read_first(text: &str, rules: &Rules) -> Result<(Replay, Tags), BadEntry> {
    let (line, game) = split(text).next().unwrap_or((1, text));
    let board = Board::of(rules).ok_or(Cause::OtherGame { text: "Othello".into(), wanted: rules.name });
    let read = board.and_then(|board| read_game(game, rules, board));
    read.map_err(|cause| BadEntry { entry: 1, line: Some(line), cause })
}

pub(super) fn read(text: &str, rules: &Rules) -> Result<Entries<WrittenGame>, FileError> {
    let board =
        Board::of(rules).ok_or(FileError::OtherGame { found: "Reversi (GGF)", wanted: rules.name })?;
    Entries::gather(split(text), |(line, game)| {
        let (replay, tags) = read_game(game, rules, board).map_err(|cause| (Some(line), cause))?;
        Ok(replay.finish(tags))
    })
}

/// The offset of the first `(;` that a tag follows.
pub(super) fn find_game(text: &str) -> Option<usize> {
    text.match_indices("(;").map(|(at, _)| at).find(|at| tag_name(text[at + 2..].trim_start()).is_some())
}

/// A tag's name, and what follows its `[`.
fn tag_name(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = split_while(text, |c| c.is_ascii_alphanumeric());
    Some((name, rest.trim_start().strip_prefix('[')?)).filter(|_| !name.is_empty())
}

/// The games with their first lines. None runs past the next one's start, so one that is cut short takes no
/// other with it.
fn split(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let (mut rest, mut line) = (text, 1);
    let pieces = iter::from_fn(move || {
        let skip = if rest.starts_with("(;") { 2 } else { 0 };
        let next = find_game(&rest[skip..]).map_or(rest.len(), |at| at + skip);
        let mut games = Vec::new();
        let piece = &rest[..next];
        rest = &rest[next..];
        // What stands between two games matters only if it is the remains of a third.
        let end = closing(piece).filter(|_| skip > 0).unwrap_or(piece.len());
        for (part, is_game) in [(&piece[..end], skip > 0), (&piece[end..], false)] {
            let blank = split_while(part, char::is_whitespace).0;
            if is_game || closing(part).is_some() {
                games.push((line + blank.matches('\n').count(), part.trim_start()));
            }
            line += part.matches('\n').count();
        }
        (!piece.is_empty()).then_some(games)
    });
    pieces.flatten()
}

/// The offset just past the first `;)` that follows a tag.
fn closing(text: &str) -> Option<usize> {
    text.match_indices(";)").find(|&(at, _)| text[..at].trim_end().ends_with(']')).map(|(at, _)| at + 2)
}

fn read_game(text: &str, rules: &Rules, board: Board) -> Result<(Replay, Tags), Cause> {
    let mut rest =
        text.strip_prefix("(;").ok_or_else(|| Cause::syntax("a game that starts with (;", text))?;
    let (mut replay, mut tags) = (Replay::new(rules, None), Tags::default());
    // Some writers alternate B and W even where they leave out a pass.
    let mut alternating = replay.turn;
    let mut board_tag = None;
    loop {
        rest = rest.trim_start();
        if rest.starts_with(";)") {
            return Ok((replay, tags));
        }
        let Some((name, after)) = tag_name(rest) else {
            let cut = !rest.contains(";)");
            return Err(if cut { Cause::CutShort("the closing ;)") } else { Cause::syntax("a tag", rest) });
        };
        let (value, after) = after.split_once(']').ok_or(Cause::CutShort("the ] of its last tag"))?;
        let (value, name) = (value.trim(), name.to_ascii_uppercase());
        match name.as_str() {
            "GM" if !["othello", "reversi"].iter().any(|game| value.eq_ignore_ascii_case(game)) => {
                return Err(Cause::OtherGame { text: snippet(value), wanted: rules.name });
            }
            "TY" => check_type(value, board)?,
            "BO" if !replay.moves.is_empty() || !replay.passes.is_empty() => {
                return Err(Cause::syntax("the board before the moves", rest));
            }
            "BO" if board_tag.replace(value).is_some_and(|earlier| earlier != value) => {
                return Err(Cause::ConflictingTags("BO"));
            }
            "BO" => {
                let (size, squares) = split_while(value, |c| c.is_ascii_digit());
                size.parse().map_or(Ok(()), |size| board.check_size(size))?;
                replay = Replay::new(rules, Some(board.read(squares)?));
                alternating = replay.turn;
            }
            "B" | "W" => {
                let side = if name == "B" { Player::First } else { Player::Second };
                play(&mut replay, value, side, side == alternating)?;
                alternating = alternating.opponent();
            }
            "PB" => tags.first = tags.first.or(unescape(value)),
            "PW" => tags.second = tags.second.or(unescape(value)),
            "PC" => tags.event = tags.event.or(unescape(value)),
            "DT" => tags.date = tags.date.or(unescape(value)),
            "CO" | "C" => tags.comment = tags.comment.or(unescape(value)),
            "RE" => tags.termination = Termination::from_ggf(value),
            _ => {}
        }
        rest = after;
    }
}

fn play(replay: &mut Replay, value: &str, side: Player, alternates: bool) -> Result<(), Cause> {
    let name = split_while(value, |c| c != '/' && !c.is_whitespace()).0;
    let mover = if strip_pass(name).is_some() { replay.turn } else { replay.position().to_move() };
    let number = replay.moves.len() + 1;
    if !replay.play_first(name)?.is_empty() {
        return Err(Cause::IllegalMove { number, text: snippet(name) });
    }
    if side == mover || alternates { Ok(()) } else { Err(Cause::WrongSide { number }) }
}

/// Checks a type such as `s8r18`, whose first number is the size.
fn check_type(value: &str, board: Board) -> Result<(), Cause> {
    let (flags, rest) = split_while(value, |c| !c.is_ascii_digit());
    let size = split_while(rest, |c| c.is_ascii_digit()).0.parse().ok().filter(|_| !flags.ends_with('r'));
    size.map_or(Ok(()), |size| board.check_size(size))?;
    let all_flags = value.chars().all(|c| c.is_ascii_digit() || "skrabw".contains(c.to_ascii_lowercase()));
    if all_flags && value.contains(['a', 'A']) { Err(Cause::Anti) } else { Ok(()) }
}

fn unescape(value: &str) -> Option<String> {
    tag_value(&ESCAPES.iter().fold(value.to_owned(), |text, (c, code)| text.replace(code, &c.to_string())))
}

fn escape(text: &str) -> String {
    let (text, mut escaped) = (one_line(text), String::new());
    for (at, c) in text.char_indices() {
        let harmless = match c {
            ';' => !text[..at].ends_with('(') && !text[at..].starts_with(";)"),
            '%' => !ESCAPES.iter().any(|(_, code)| text[at..].starts_with(code)),
            _ => false,
        };
        match ESCAPES.iter().find(|&&(special, _)| special == c && !harmless) {
            Some((_, code)) => escaped.push_str(code),
            None => escaped.push(c),
        }
    }
    escaped
}

pub(super) fn write(game: &WrittenGame, rules: &Rules) -> Result<String, WriteError> {
    let board = Board::of(rules).ok_or(WriteError::OtherGame { format: Format::Ggf, game: rules.name })?;
    let Tags { first, second, event, date, comment, opening, termination } = &game.tags;
    // GGF has no tag for an opening's name.
    let comment = &[opening, comment].into_iter().flatten().cloned().reduce(|name, rest| name + ": " + &rest);
    let mut text = String::from("(;GM[Othello]");
    for (name, value) in [("PC", event), ("DT", date), ("PB", first), ("PW", second), ("CO", comment)] {
        if let Some(value) = value {
            text += &format!("{name}[{}]", escape(value));
        }
    }
    let margin = |(black, white)| format!("{:+}.000", black as i32 - white as i32);
    let result = match (board.score(&game.end()), termination) {
        (Some(score), _) => margin(score),
        (None, Some(termination)) => termination.ggf_result(board.squares()),
        (None, None) => "?".into(),
    };
    text += &format!("TY[{0}]RE[{result}]BO[{0} {1}]", board.size, board.write(&game.start, '*', " "));
    for turn in turns(game)? {
        let (own, other) = if turn.player == Player::First { ('B', 'W') } else { ('W', 'B') };
        if turn.after_pass {
            text += &format!("{other}[PA]");
        }
        text += &format!("{own}[{}]", turn.name.to_ascii_uppercase());
    }
    Ok(text + ";)\n")
}
