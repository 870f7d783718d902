//! Numbers the moves of a game for PGN.

use super::{
    WriteError, WrittenGame,
    replay::{WrittenMove, written_moves},
};
use crate::{Player, Rules, Turn};

/// The names of the moves, of which some have a number before them.
pub(super) fn numbered_moves(game: &WrittenGame, rules: &Rules) -> Result<Vec<String>, WriteError> {
    let moves = written_moves(game)?;
    if rules.is_general {
        return Ok(by_turn(moves, rules));
    }
    Ok(by_pair(moves, game.start.to_move(), rules.notation.writes_passes()))
}

fn by_pair(moves: Vec<WrittenMove>, first_mover: Player, with_passes: bool) -> Vec<String> {
    let mut names = Vec::new();
    for written in moves {
        if with_passes && written.after_pass {
            names.push("pass".to_owned());
        }
        names.push(written.name);
    }
    let first = usize::from(first_mover == Player::Second);
    let number = |(ply, name)| match ply % 2 {
        0 => format!("{}. {name}", ply / 2 + 1),
        _ if ply == first => format!("1... {name}"),
        _ => name,
    };
    (first..).zip(names).map(number).collect()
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
