//! PGN: tag lines, then numbered moves.

use std::iter;

use super::{
    Annotation, Cause, Entries, FileError, Format, KeptTag, Reason, SetUp, Tags, Termination, WriteError,
    WrittenGame,
    pgn_numbers::numbered_moves,
    pgn_split::{PgnGame, PgnGames, RESULTS_LIKE_MOVES, SEAT_TAGS},
    replay::Replay,
    return_text, start_text,
    text::{one_line, shortened, snippet, tag_value},
};
use crate::{
    Outcome, Player, Rules, builtin_rules,
    general::{option_differences, split_options},
};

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
    let [event, date, first, second, comment, opening, result, reason, variant, fen, seats @ ..] =
        game.tags.map(|tag| tag.and_then(unescape));
    let in_tags = |cause| (game.line, cause);
    if let Some(variant) = variant {
        check_variant(&variant, rules).map_err(in_tags)?;
    }
    let start = fen.as_ref().map(|fen| start_text::read(fen, rules)).transpose().map_err(in_tags)?;
    let replay = replay_words(&game.words, start, rules)?;
    let result = result.as_deref().filter(|&result| result != "*").or(game.last_word);
    let termination =
        result.and_then(|result| Termination::from_pgn(result, reason.as_deref().unwrap_or_default()));
    // Most games of chess or Go end by resignation, and say only who won. In other games, moves may be missing.
    let is_chess_or_alike = rules.notation.has_two_sides();
    let termination = termination.filter(|termination| {
        rules.players() == 2 && (is_chess_or_alike || termination.reason != Reason::Agreement)
    });
    let other_tags = game.other_tags.iter().filter(|(name, _)| !name.eq_ignore_ascii_case("SetUp"));
    let kept = other_tags.map(|&(name, value)| (name, unescape(value))).chain([("Termination", reason)]);
    let kept = kept
        .filter_map(|(name, value)| Some(KeptTag { format: Format::Pgn, name: name.into(), value: value? }));
    let kept = if is_chess_or_alike { kept.collect() } else { Vec::new() };
    let position = fen.filter(|_| rules.is_general);
    let sides = [first, second].into_iter().chain(iter::repeat(None));
    let players = sides.zip(seats).take(rules.players()).map(|(by_side, by_seat)| by_side.or(by_seat));
    let tags = Tags { event, date, comment, opening, termination, position, kept, ..Tags::default() };
    Ok(replay.finish(tags.with_players(players)))
}

/// A general game's last word is its result if it looks like one, and is not a legal move.
fn replay_words(
    words: &[(usize, &str)],
    start: Option<SetUp>,
    rules: &Rules,
) -> Result<Replay, (usize, Cause)> {
    let Some(((_, last), moves)) =
        words.split_last().filter(|((_, last), _)| RESULTS_LIKE_MOVES.contains(last))
    else {
        return Replay::of_pieces(rules, start, words);
    };
    let mut replay = Replay::of_pieces(rules, start, moves)?;
    if let Some(action) = replay.position().parse_action(last) {
        replay.play(action);
    }
    Ok(replay)
}

/// Unknown variants are let through, because most of them, such as `xot`, only name a kind of opening.
pub(super) fn check_variant(variant: &str, rules: &Rules) -> Result<(), Cause> {
    let variant = variant.to_lowercase();
    let wanted = rules.name.to_lowercase();
    if variant == wanted {
        return Ok(());
    }
    if let Some(differences) = option_differences(&wanted, &variant).filter(|_| rules.is_general) {
        return Err(Cause::OtherOptions { game: shortened(&variant), differences: shortened(&differences) });
    }
    rules.notation.check_variant(&variant)?;
    let (name, _) = split_options(&variant);
    if name != split_options(&wanted).0 && builtin_rules().iter().any(|builtin| builtin.name == name) {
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

/// The result of a game of two, or `*`.
fn result_text(game: &WrittenGame, rules: &Rules) -> String {
    let end = game.end();
    if let Some(own) = end.outcome().and_then(|_| rules.notation.result_text(&end)) {
        return own;
    }
    let text = match game.outcome().filter(|_| rules.players() == 2) {
        Some(Outcome::Win(Player::First)) => "1-0",
        Some(Outcome::Win(Player::Second)) => "0-1",
        Some(Outcome::Draw) => "1/2-1/2",
        None => "*",
    };
    text.to_owned()
}

fn tag_lines(game: &WrittenGame, result: &str, rules: &Rules) -> Result<String, WriteError> {
    let notation = rules.notation;
    let end = game.end();
    let termination = game.termination().filter(|_| rules.players() == 2);
    let returns = (!rules.has_two_sides() && end.outcome().is_some())
        .then(|| end.returns().iter().copied().map(return_text).collect::<Vec<_>>().join(" "));
    let fen = (!game.has_standard_start(rules)).then(|| start_text::write(game, rules)).transpose()?;
    let Tags { event, date, comment, opening, .. } = &game.tags;
    let side_tags = notation.side_tags();
    let seat_tags = if rules.has_two_sides() { &side_tags[..] } else { &SEAT_TAGS[..rules.players()] };
    let kept = || game.tags.kept_from(Format::Pgn);
    let kept_value =
        |wanted: &str| kept().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value);

    let mut tags = vec![("Event", event.as_deref().or(Some("?")))];
    if notation.has_two_sides() {
        // Chess programs expect the standard's roster of seven tags.
        let or_unknown = |name| (name, kept_value(name).or(Some("?")));
        tags.extend([
            or_unknown("Site"),
            ("Date", date.as_deref().or(Some("????.??.??"))),
            or_unknown("Round"),
        ]);
    } else {
        tags.push(("Date", date.as_deref()));
    }
    tags.extend((0..).zip(seat_tags).map(|(seat, &tag)| (tag, game.tags.player(seat).or(Some("?")))));
    tags.extend([
        ("Result", Some(result)),
        ("Returns", returns.as_deref()),
        ("Termination", kept_value("Termination").or(termination.and_then(Termination::pgn_reason))),
        ("Opening", opening.as_deref()),
        ("Variant", (!notation.is_default_variant()).then_some(rules.name)),
        ("SetUp", fen.as_ref().filter(|_| notation.has_two_sides()).map(|_| "1")),
        ("FEN", fen.as_deref()),
        ("Comment", comment.as_deref()),
    ]);
    for (name, value) in kept() {
        if tags.iter().all(|(written, _)| !written.eq_ignore_ascii_case(name)) {
            tags.push((name, Some(value)));
        }
    }
    Ok(tags
        .into_iter()
        .filter_map(|(name, value)| Some(format!("[{name} \"{}\"]\n", escape(value?))))
        .collect())
}

/// `annotations` has one for each move, or is empty.
pub(super) fn write(
    game: &WrittenGame,
    annotations: &[Annotation],
    rules: &Rules,
) -> Result<String, WriteError> {
    let result = result_text(game, rules);
    let mut text = tag_lines(game, &result, rules)?;
    // After a resignation, the result could be read as one more move.
    let last_word =
        if !rules.has_two_sides() && game.end().parse_action(&result).is_some() { "*" } else { &result };
    let mut width = LINE_WIDTH;
    for word in numbered_moves(game, annotations, rules)?.iter().map(String::as_str).chain([last_word]) {
        let fits = width + 1 + word.len() <= LINE_WIDTH;
        width = word.len() + if fits { width + 1 } else { 0 };
        text.push(if fits { ' ' } else { '\n' });
        text += word;
    }
    Ok(text + "\n\n")
}
