//! PGN: tag lines, then numbered moves.

use super::{
    Cause, FileError, Tags, Termination, WriteError, WrittenGame,
    board::Board,
    error::snippet,
    limits::Entries,
    pgn_split::{PgnGame, PgnGames},
    replay::{Replay, turns},
    text::{one_line, tag_value},
};
use crate::{Game, GameVisitor, Outcome, Player, Reversi8, Rules, visit_builtin};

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
    game.fault.map_or(Ok(()), Err)?;
    let [event, date, first, second, comment, opening, result, reason, variant, fen] =
        game.tags.map(|tag| tag.and_then(unescape));
    let in_tags = |cause| (game.line, cause);
    variant.map_or(Ok(()), |variant| check_variant(&variant, rules)).map_err(in_tags)?;
    let start = fen.map(|fen| match Board::of(rules) {
        Some(board) => board.read_fen(&fen),
        None => Err(Cause::syntax("no FEN outside Reversi", &fen)),
    });
    let replay = Replay::of_pieces(rules, start.transpose().map_err(in_tags)?, &game.words)?;
    let termination = result.zip(reason).and_then(|(result, reason)| Termination::from_pgn(&result, &reason));
    Ok(replay.finish(Tags { first, second, event, date, comment, opening, termination }))
}

/// Unknown variants are let through, because most of them, such as `xot`, only name a kind of opening.
pub(super) fn check_variant(variant: &str, rules: &Rules) -> Result<(), Cause> {
    struct Find<'a>(&'a str, Option<Rules>);
    impl GameVisitor for Find<'_> {
        fn visit<G: Game>(&mut self) {
            if G::NAME == self.0 {
                self.1 = Some(Rules::of::<G>());
            }
        }
    }
    let variant = variant.to_lowercase();
    let variant = variant.as_str();
    if variant == rules.name {
        return Ok(());
    }
    let mut find = Find(variant, None);
    visit_builtin(&mut find);
    let size = match find.1 {
        Some(named) => Board::of(&named).map(|board| board.size),
        None => variant.split_once('x').filter(|(a, b)| a == b).and_then(|(size, _)| size.parse().ok()),
    };
    match (Board::of(rules), size) {
        (Some(_), _) if variant.contains("anti") => Err(Cause::Anti),
        (Some(board), Some(size)) => board.check_size(size),
        _ if find.1.is_some() => Err(Cause::OtherGame { text: snippet(variant), wanted: rules.name }),
        _ => Ok(()),
    }
}

fn unescape(value: &str) -> Option<String> {
    let (mut chars, mut text) = (value.chars().peekable(), String::new());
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
    let (board, end) = (Board::of(rules), game.end());
    let termination = game.tags.termination.filter(|_| end.outcome().is_none());
    let outcome = end.outcome().or(termination.map(|termination| Outcome::Win(termination.winner)));
    let result = match (board.and_then(|board| board.score(&end)), outcome) {
        (Some((black, white)), _) => &format!("{black}-{white}"),
        (None, Some(Outcome::Win(Player::First))) => "1-0",
        (None, Some(Outcome::Win(Player::Second))) => "0-1",
        (None, Some(Outcome::Draw)) => "1/2-1/2",
        (None, None) => "*",
    };
    let fen = match board {
        _ if game.has_standard_start(rules) => None,
        Some(board) => Some(board.write_fen(&game.start)),
        None => return Err(WriteError::Start(rules.name)),
    };
    let Tags { first, second, event, date, comment, opening, .. } = &game.tags;
    let tags = [
        ("Event", event.as_deref().or(Some("?"))),
        ("Date", date.as_deref()),
        ("Black", first.as_deref().or(Some("?"))),
        ("White", second.as_deref().or(Some("?"))),
        ("Result", Some(result)),
        ("Termination", termination.map(Termination::pgn_reason)),
        ("Opening", opening.as_deref()),
        ("Variant", Some(rules.name).filter(|&name| name != Reversi8::NAME)),
        ("FEN", fen.as_deref()),
        ("Comment", comment.as_deref()),
    ];
    let lines =
        tags.into_iter().filter_map(|(name, value)| Some(format!("[{name} \"{}\"]\n", escape(value?))));
    let mut text: String = lines.collect();
    let mut width = LINE_WIDTH;
    for word in numbered_moves(game, board.is_some())?.iter().map(String::as_str).chain([result]) {
        let fits = width + 1 + word.len() <= LINE_WIDTH;
        width = word.len() + if fits { width + 1 } else { 0 };
        text.push(if fits { ' ' } else { '\n' });
        text += word;
    }
    Ok(text + "\n\n")
}

/// Passes keep Reversi's pairs in step with the colours. In another game a second turn need not be a pass.
fn numbered_moves(game: &WrittenGame, with_passes: bool) -> Result<Vec<String>, WriteError> {
    let names = turns(game)?.into_iter().flat_map(|turn| {
        (with_passes && turn.after_pass).then(|| "pass".to_owned()).into_iter().chain([turn.name])
    });
    let first = usize::from(game.start.to_move() == Player::Second);
    let number = |(ply, name)| match ply % 2 {
        0 => format!("{}. {name}", ply / 2 + 1),
        _ if ply == first => format!("1... {name}"),
        _ => name,
    };
    Ok((first..).zip(names).map(number).collect())
}
