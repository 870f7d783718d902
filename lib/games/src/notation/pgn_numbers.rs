//! Numbers the moves of a game for PGN, and puts any annotations between them.

use super::{
    Annotation, Mark, WriteError, WrittenGame,
    replay::{WrittenMove, written_moves},
    text::one_line,
};
use crate::{Player, Rules, Turn};

/// The pieces of the text, between which a line may break: moves, of which some have a number before them, and remarks.
pub(super) fn numbered_moves(
    game: &WrittenGame,
    annotations: &[Annotation],
    rules: &Rules,
) -> Result<Vec<String>, WriteError> {
    let moves = written_moves(game)?;
    if rules.has_two_sides() {
        let first_ply = 2 * (rules.notation.move_number(&game.start) - 1) + game.start.to_move().seat();
        return by_pair(&moves, annotations, first_ply, rules);
    }
    let mut pieces = Vec::new();
    for (index, name) in by_turn(moves, rules).into_iter().enumerate() {
        pieces.push(name);
        pieces.extend(annotations.get(index).into_iter().flat_map(remarks));
    }
    Ok(pieces)
}

/// The mark as a numeric annotation glyph, and the comment.
fn remarks(annotation: &Annotation) -> impl Iterator<Item = String> {
    let glyph = annotation.mark.map(|mark| match mark {
        Mark::Inaccuracy => "$6",
        Mark::Mistake => "$2",
        Mark::Blunder => "$4",
    });
    // A comment has no escapes.
    let comment = one_line(&annotation.comment).replace('{', "(").replace('}', ")");
    glyph.map(str::to_owned).into_iter().chain((!comment.is_empty()).then(|| format!("{{{comment}}}")))
}

/// Plies count from 0, so the first player's are even.
fn by_pair(
    moves: &[WrittenMove],
    annotations: &[Annotation],
    first_ply: usize,
    rules: &Rules,
) -> Result<Vec<String>, WriteError> {
    let numbered = |ply: usize, name: &str, follows_a_move: bool| match Player::of_seat(ply % 2) {
        Player::First => format!("{}. {name}", ply / 2 + 1),
        Player::Second if follows_a_move => name.to_owned(),
        Player::Second => format!("{}... {name}", ply / 2 + 1),
    };
    let mut pieces = Vec::new();
    let mut ply = first_ply;
    let mut follows_a_move = false;
    for (index, written) in moves.iter().enumerate() {
        if written.after_pass && rules.notation.writes_passes() {
            pieces.push(numbered(ply, "pass", follows_a_move));
            ply += 1;
            follows_a_move = true;
        }
        let own_name = rules.notation.pgn_name(&written.before, written.action);
        pieces.push(numbered(ply, own_name.as_ref().unwrap_or(&written.name), follows_a_move));
        let move_end = pieces.len();
        if let Some(annotation) = annotations.get(index) {
            pieces.extend(remarks(annotation));
            let mut variation =
                by_pair(&written_moves(&written.variation(&annotation.better_line))?, &[], ply, rules)?;
            if let Some(last) = variation.last_mut() {
                last.push(')');
                variation[0].insert(0, '(');
            }
            pieces.extend(variation);
        }
        follows_a_move = pieces.len() == move_end;
        ply += 1;
    }
    Ok(pieces)
}

/// A turn is a run of one seat's actions, or one action if there is only one seat.
///
/// In a game that begins with chance, as backgammon does, an outcome goes with the action after it. In any other, such
/// as Pig, it goes with the action before it.
fn by_turn(moves: Vec<WrittenMove>, rules: &Rules) -> Vec<String> {
    let chance_leads = rules.start().turn() == Turn::Chance;
    let mut turn_starts = vec![0];
    // The index and the seat of the last action.
    let mut last: Option<(usize, usize)> = None;
    for (index, written) in moves.iter().enumerate() {
        let Turn::Seat(seat) = written.turn else { continue };
        if let Some((last_index, last_seat)) = last
            && (seat != last_seat || rules.players() == 1)
        {
            turn_starts.push(if chance_leads { last_index + 1 } else { index });
        }
        last = Some((index, seat));
    }
    let number = |(index, written): (usize, WrittenMove)| match turn_starts.binary_search(&index) {
        Ok(turn) => format!("{}. {}", turn + 1, written.name),
        Err(_) => written.name,
    };
    moves.into_iter().enumerate().map(number).collect()
}
