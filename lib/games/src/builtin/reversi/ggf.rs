//! The Generic Game Format of GGS and NBoard.

use std::iter;

use super::board::BoardText;
use crate::{
    Outcome, Player, Rules,
    notation::{
        BadEntry, Cause, Contents, Entries, FileError, FileFormat, Format, Reason, Tags,
        Termination, WriteError, WrittenGame, leader,
        replay::{Replay, strip_pass, written_moves},
        text::{one_line, snippet, split_while, tag_value},
    },
};

pub(super) const ANTI_REVERSI: Cause = Cause::OtherRules("anti-Reversi, in which the fewest discs win");

/// GGF has no escapes, and other programs end a value at the first `]`, so what could end a value or a game
/// is written as in a URL.
const ESCAPES: [(char, &str); 5] = [('[', "%5B"), (']', "%5D"), ('\\', "%5C"), (';', "%3B"), ('%', "%25")];

pub(super) struct Ggf;

impl FileFormat for Ggf {
    fn format(&self) -> Format {
        Format::Ggf
    }

    fn matches_line(&self, line: &str) -> bool {
        find_game(line).is_some()
    }

    /// A game's `(;` may stand on a line of its own.
    fn matches_text(&self, text: &str) -> bool {
        find_game(text).is_some()
    }

    fn read(&self, file: Contents<'_>, rules: &Rules) -> Result<Entries<WrittenGame>, FileError> {
        read(file.text, rules)
    }

    fn write(&self, game: &WrittenGame, rules: &Rules) -> Result<String, WriteError> {
        write(game, rules)
    }
}

/// The names and raw values of a text's tags, in order. The text need not be a valid game.
pub fn ggf_tags(text: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> + Clone {
    let tags = text.split(']').filter_map(|tag| tag.split_once('['));
    tags.map(|(name, value)| (name.trim_matches(['(', ';', ' ']), value))
}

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
    let board = BoardText::of(rules).ok_or(Cause::OtherGame { text: "Othello".into(), wanted: rules.name });
    let read = board.and_then(|board| read_game(game, rules, board));
    read.map_err(|cause| BadEntry { entry: 1, line: Some(line), cause })
}

fn read(text: &str, rules: &Rules) -> Result<Entries<WrittenGame>, FileError> {
    let board =
        BoardText::of(rules).ok_or(FileError::OtherGame { found: "Reversi (GGF)", wanted: rules.name })?;
    Entries::gather(split(text), |(line, game)| {
        let (replay, tags) = read_game(game, rules, board).map_err(|cause| (Some(line), cause))?;
        Ok(replay.finish(tags))
    })
}

/// The offset of the first `(;` that a tag follows.
fn find_game(text: &str) -> Option<usize> {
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
    let mut rest = text;
    let mut line = 1;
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

fn read_game(text: &str, rules: &Rules, board: BoardText) -> Result<(Replay, Tags), Cause> {
    let mut rest =
        text.strip_prefix("(;").ok_or_else(|| Cause::syntax("a game that starts with (;", text))?;
    let mut replay = Replay::new(rules, None);
    let mut tags = Tags::default();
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
        let value = value.trim();
        let name = name.to_ascii_uppercase();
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
                if let Ok(size) = size.parse() {
                    board.check_size(size)?;
                }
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
            "RE" => tags.termination = read_termination(value),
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
fn check_type(value: &str, board: BoardText) -> Result<(), Cause> {
    let (flags, rest) = split_while(value, |c| !c.is_ascii_digit());
    let size = split_while(rest, |c| c.is_ascii_digit()).0.parse().ok().filter(|_| !flags.ends_with('r'));
    if let Some(size) = size {
        board.check_size(size)?;
    }
    let all_flags = value.chars().all(|c| c.is_ascii_digit() || "skrabw".contains(c.to_ascii_lowercase()));
    if all_flags && value.contains(['a', 'A']) { Err(ANTI_REVERSI) } else { Ok(()) }
}

fn unescape(value: &str) -> Option<String> {
    tag_value(&ESCAPES.iter().fold(value.to_owned(), |text, (c, code)| text.replace(code, &c.to_string())))
}

fn escape(text: &str) -> String {
    let text = one_line(text);
    let mut escaped = String::new();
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

fn write(game: &WrittenGame, rules: &Rules) -> Result<String, WriteError> {
    let board =
        BoardText::of(rules).ok_or(WriteError::OtherGame { format: Format::Ggf, game: rules.name })?;
    let Tags { first, second, event, date, comment, opening, termination, .. } = &game.tags;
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
        (None, Some(termination)) => write_termination(*termination, board.squares()),
        (None, None) => "?".into(),
    };
    text += &format!("TY[{0}]RE[{result}]BO[{0} {1}]", board.size, board.write_rows(&game.start, '*', " "));
    for written in written_moves(game)? {
        let (own, other) = if written.player == Player::First { ('B', 'W') } else { ('W', 'B') };
        if written.after_pass {
            text += &format!("{other}[PA]");
        }
        text += &format!("{own}[{}]", written.name.to_ascii_uppercase());
    }
    Ok(text + ";)\n")
}

/// From the value of GGF's `RE`, such as `-64.000:r`.
fn read_termination(result: &str) -> Option<Termination> {
    let (margin, flag) = result.split_once(':')?;
    let reason = match flag {
        "r" => Reason::Resignation,
        "t" => Reason::Time,
        _ => return None,
    };
    Some(Termination::won_by(leader(margin.parse().ok()?)?, reason))
}

/// The value of GGF's `RE`, which gives the winner every square. GGF has no flag for a forfeit.
fn write_termination(termination: Termination, squares: usize) -> String {
    let Outcome::Win(winner) = termination.outcome else { return "+0.000:s".into() };
    let sign = if winner == Player::First { '+' } else { '-' };
    let flag = if termination.reason == Reason::Time { 't' } else { 'r' };
    format!("{sign}{squares}.000:{flag}")
}
