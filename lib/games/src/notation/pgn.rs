//! PGN: tag lines, then numbered moves.

use super::{
    Cause, Entries, FileError, Tags, Termination, WriteError, WrittenGame,
    pgn_split::{PgnGame, PgnGames},
    replay::{Replay, written_moves},
    text::{one_line, snippet, tag_value},
};
use crate::{Outcome, Player, Rules, builtin_rules};

/// The PGN standard keeps lines under 80 columns.
const LINE_WIDTH: usize = 79;

pub(super) fn read(text: &str, rules: &Rules) -> Result<Entries<WrittenGame>, FileError> {
    Entries::gather(PgnGames::new(text, rules), |game| {
        read_game(game, rules).map_err(|(line, cause)| (Some(line), cause))
    })
}

/// Reads a text that must be one game, such as a cell of a table.
pub(super) fn read_only_game(text: &str, rules: &Rules) -> Result<WrittenGame, Cause> {
    let mut games = PgnGames::new(text, rules);
    match (games.next(), games.next()) {
        (Some(game), None) => read_game(game, rules).map_err(|(_, cause)| cause),
        _ => Err(Cause::syntax("one game", text)),
    }
}

fn read_game(game: PgnGame, rules: &Rules) -> Result<WrittenGame, (usize, Cause)> {
    if let Some(fault) = game.fault {
        return Err(fault);
    }
    let [event, date, first, second, comment, opening, result, reason, variant, fen] =
        game.tags.map(|tag| tag.and_then(unescape));
    let in_tags = |cause| (game.line, cause);
    if let Some(variant) = variant {
        check_variant(&variant, rules).map_err(in_tags)?;
    }
    let start = fen.map(|fen| match rules.notation.positions() {
        Some(positions) => positions.read_fen(&fen),
        None => Err(Cause::syntax("no FEN outside Reversi", &fen)),
    });
    let replay = Replay::of_pieces(rules, start.transpose().map_err(in_tags)?, &game.words)?;
    let termination = result.zip(reason).and_then(|(result, reason)| Termination::from_pgn(&result, &reason));
    Ok(replay.finish(Tags { first, second, event, date, comment, opening, termination }))
}

/// Unknown variants are let through, because most of them, such as `xot`, only name a kind of opening.
pub(super) fn check_variant(variant: &str, rules: &Rules) -> Result<(), Cause> {
    let variant = variant.to_lowercase();
    if variant == rules.name {
        return Ok(());
    }
    rules.notation.check_variant(&variant)?;
    if builtin_rules().iter().any(|builtin| builtin.name == variant) {
        return Err(Cause::OtherGame { text: snippet(&variant), wanted: rules.name });
    }
    Ok(())
}

fn unescape(value: &str) -> Option<String> {
    let mut chars = value.chars().peekable();
    let mut text = String::new();
    while let Some(c) = chars.next() {
        text.push(chars.next_if(|next| c == '\\' && matches!(next, '\\' | '"' | '”')).unwrap_or(c));
    }
    tag_value(&text)
}

/// The reader also ends a value at a curly quote before a `]`, so that one is escaped too.
fn escape(text: &str) -> String {
    let text = one_line(text).replace('\\', r"\\").replace('"', "\\\"");
    if text.contains(']') { text.replace('”', "\\”") } else { text }
}

pub(super) fn write(game: &WrittenGame, rules: &Rules) -> Result<String, WriteError> {
    let notation = rules.notation;
    let end = game.end();
    let termination = game.tags.termination.filter(|_| end.outcome().is_none());
    let outcome = end.outcome().or(termination.map(|termination| Outcome::Win(termination.winner)));
    let own_result = end.outcome().and_then(|_| notation.result_text(&end));
    let result = match (own_result.as_deref(), outcome) {
        (Some(text), _) => text,
        (None, Some(Outcome::Win(Player::First))) => "1-0",
        (None, Some(Outcome::Win(Player::Second))) => "0-1",
        (None, Some(Outcome::Draw)) => "1/2-1/2",
        (None, None) => "*",
    };
    let fen = match notation.positions() {
        _ if game.has_standard_start(rules) => None,
        Some(positions) => Some(positions.write_fen(&game.start)),
        None => return Err(WriteError::Start(rules.name)),
    };
    let Tags { first, second, event, date, comment, opening, .. } = &game.tags;
    let [first_tag, second_tag] = notation.side_tags();
    let tags = [
        ("Event", event.as_deref().or(Some("?"))),
        ("Date", date.as_deref()),
        (first_tag, first.as_deref().or(Some("?"))),
        (second_tag, second.as_deref().or(Some("?"))),
        ("Result", Some(result)),
        ("Termination", termination.map(Termination::pgn_reason)),
        ("Opening", opening.as_deref()),
        ("Variant", (!notation.is_default_variant()).then_some(rules.name)),
        ("FEN", fen.as_deref()),
        ("Comment", comment.as_deref()),
    ];
    let lines =
        tags.into_iter().filter_map(|(name, value)| Some(format!("[{name} \"{}\"]\n", escape(value?))));
    let mut text: String = lines.collect();
    let mut width = LINE_WIDTH;
    for word in numbered_moves(game, notation.writes_passes())?.iter().map(String::as_str).chain([result]) {
        let fits = width + 1 + word.len() <= LINE_WIDTH;
        width = word.len() + if fits { width + 1 } else { 0 };
        text.push(if fits { ' ' } else { '\n' });
        text += word;
    }
    Ok(text + "\n\n")
}

fn numbered_moves(game: &WrittenGame, with_passes: bool) -> Result<Vec<String>, WriteError> {
    let mut names = Vec::new();
    for written in written_moves(game)? {
        if with_passes && written.after_pass {
            names.push("pass".to_owned());
        }
        names.push(written.name);
    }
    let first = usize::from(game.start.to_move() == Player::Second);
    let number = |(ply, name)| match ply % 2 {
        0 => format!("{}. {name}", ply / 2 + 1),
        _ if ply == first => format!("1... {name}"),
        _ => name,
    };
    Ok((first..).zip(names).map(number).collect())
}
