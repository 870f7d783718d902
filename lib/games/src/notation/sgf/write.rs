//! Writes a game as SGF, in UTF-8.

use crate::{
    Action, Outcome, Player, Position, Rules,
    notation::{
        Annotation, Format, Mark, Reason, StoneGame, Stones, Tags, WriteError, WrittenGame,
        replay::{WrittenMove, written_moves},
        text::one_line,
    },
};

const MOVES_PER_LINE: usize = 12;

fn property(name: &str, value: &str) -> String {
    format!("{name}[{}]", one_line(value).replace('\\', r"\\").replace(']', r"\]"))
}

fn colour(side: Player) -> &'static str {
    if side == Player::First { "B" } else { "W" }
}

/// Empty for a pass.
fn point(square: usize, rules: &Rules) -> String {
    let size = rules.geometry.cols;
    let letter = |index: usize| char::from(b'a' + index as u8);
    if square < size * size {
        String::from_iter([letter(square % size), letter(square / size)])
    } else {
        String::new()
    }
}

fn node(side: Player, action: Action, rules: &Rules) -> String {
    format!(";{}[{}]", colour(side), point(action.index(), rules))
}

/// The value of `RE`.
fn result(game: &WrittenGame, end: &Position, rules: &Rules) -> Option<String> {
    let Outcome::Win(winner) = game.outcome()? else { return Some("0".into()) };
    let how = match game.termination().map(|termination| termination.reason) {
        Some(Reason::Resignation) => "R".into(),
        Some(Reason::Time) => "T".into(),
        Some(Reason::Forfeit) => "F".into(),
        Some(Reason::Agreement) => String::new(),
        None => rules.final_margin(end).map(|margin| margin.abs().to_string()).unwrap_or_default(),
    };
    Some(format!("{}+{how}", colour(winner)))
}

fn root(game: &WrittenGame, kind: &dyn StoneGame, rules: &Rules) -> String {
    let Tags { first, second, event, date, comment, opening, .. } = &game.tags;
    let start = Stones::of(&game.start, rules);
    let mut text = format!(";FF[4]GM[{}]CA[UTF-8]SZ[{}]", kind.sgf_number(), rules.geometry.cols);
    let komi = game.tags.komi.or(start.komi);
    let handicap = kind.handicap_points(start.points[0].len()).filter(|_| start.points[1].is_empty());
    let own = [
        ("KM", komi.map(|komi| komi.to_string())),
        ("RU", komi.map(|_| "Chinese".into())),
        ("HA", handicap.filter(|_| start.to_move == Player::Second).map(|points| points.len().to_string())),
        ("PB", first.clone()),
        ("PW", second.clone()),
        ("EV", event.clone()),
        ("DT", date.clone()),
        ("ON", opening.clone()),
        ("GC", comment.clone()),
        ("RE", result(game, &game.end(), rules)),
    ];
    let kept = || game.tags.kept_from(Format::Sgf);
    for (name, value) in own.iter().filter(|(name, _)| kept().all(|(kept, _)| kept != *name)) {
        text.extend(value.as_ref().map(|value| property(name, value)));
    }
    text.extend(kept().map(|(name, value)| property(name, value)));
    for (name, squares) in
        ["AB", "AW"].into_iter().zip(&start.points).filter(|(_, squares)| !squares.is_empty())
    {
        text += name;
        text.extend(squares.iter().map(|&square| format!("[{}]", point(square, rules))));
    }
    if start.to_move == Player::Second || start.points.iter().any(|squares| !squares.is_empty()) {
        text += &property("PL", colour(start.to_move));
    }
    text
}

fn remarks(annotation: &Annotation) -> String {
    let mark = match annotation.mark {
        None => "",
        Some(Mark::Inaccuracy) => "DO[]",
        Some(Mark::Mistake) => "BM[1]",
        Some(Mark::Blunder) => "BM[2]",
    };
    let comment = Some(&annotation.comment).filter(|comment| !comment.is_empty());
    mark.to_owned() + &comment.map(|comment| property("C", comment)).unwrap_or_default()
}

fn nodes(written: &WrittenMove, rules: &Rules) -> String {
    let forced_pass = format!(";{}[]", colour(written.player.opponent()));
    let own = node(written.player, written.action, rules);
    if written.after_pass { forced_pass + &own } else { own }
}

/// `annotations` has one for each move, or is empty.
pub(in crate::notation) fn write(
    game: &WrittenGame,
    annotations: &[Annotation],
    rules: &Rules,
) -> Result<String, WriteError> {
    let kind =
        rules.notation.stones().ok_or(WriteError::OtherGame { format: Format::Sgf, game: rules.name })?;
    let mut text = format!("({}", root(game, kind, rules));
    // A variation follows the whole rest of the main line.
    let mut variations = Vec::new();
    for (index, written) in written_moves(game)?.iter().enumerate() {
        let annotation = annotations.get(index);
        if annotation.is_some() || index % MOVES_PER_LINE == 0 {
            text.push('\n');
        }
        if let Some(annotation) = annotation.filter(|annotation| !annotation.better_line.is_empty()) {
            let better = written_moves(&written.variation(&annotation.better_line))?;
            variations.push(String::from_iter(better.iter().map(|written| nodes(written, rules))));
            text.push('(');
        }
        text += &nodes(written, rules);
        text.extend(annotation.map(remarks));
    }
    text.extend(variations.iter().rev().map(|variation| format!(")\n({variation})")));
    Ok(text + ")\n")
}
