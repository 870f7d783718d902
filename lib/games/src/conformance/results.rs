//! Whether results are given to the right side. No rule is wrong in itself, so this looks for patterns that
//! hardly any real game has.

use std::cmp::Ordering;

use super::{
    fault::{Fault, FaultKind, catch_panic},
    general::GeneralFault,
};
use crate::{
    Action,
    definition::{Definition, Spec, State},
};

pub(super) const GAMES: usize = 300;
/// With fewer decisive games for each seat, a clean sweep may be chance.
const ENOUGH_PER_SEAT: usize = 20;

/// A game that one seat won.
struct Ending {
    line: Vec<Action>,
    winner: usize,
    moved_last: bool,
    /// The winner's pieces, less the most that another seat has.
    lead: i32,
}

fn lead(end: &impl State, winner: usize, spec: &Spec) -> i32 {
    if !spec.is_general {
        return if end.to_move().seat() == winner { end.material() } else { -end.material() };
    }
    let mut pieces = vec![0; spec.geometry.players];
    for seat in (0..spec.geometry.squares()).filter_map(|square| end.owner_seat(square)) {
        pieces[seat] += 1;
    }
    let own = pieces.swap_remove(winner);
    own - pieces.into_iter().max().unwrap_or(0)
}

fn ending(game: &impl Definition, line: Vec<Action>) -> Option<Ending> {
    let mut end = game.start();
    let mut last_mover = None;
    for &action in &line {
        last_mover = end.turn().seat().or(last_mover);
        end.play(action);
    }
    // At the cap the last mover is always the same, and has not ended the game.
    if end.outcome().is_none() || end.is_truncated() {
        return None;
    }
    let returns = end.returns();
    let winner = (0..returns.len()).find(|&seat| returns.against_best_other(seat) == Ordering::Greater)?;
    Some(Ending { line, winner, moved_last: last_mover? == winner, lead: lead(&end, winner, &game.spec()) })
}

pub(super) fn check(
    game: &impl Definition,
    random_lines: impl Iterator<Item = Vec<Action>>,
) -> Result<(), Fault> {
    let spec = game.spec();
    let mut endings = Vec::new();
    for line in random_lines.take(GAMES) {
        endings.extend(catch_panic(|| Ok(ending(game, line.clone()))).map_err(|kind| kind.after(&line))?);
    }
    if spec.one_sided_random_play || endings.len() < ENOUGH_PER_SEAT * spec.geometry.players {
        return Ok(());
    }
    let pattern = if endings.iter().all(|ending| ending.winner == endings[0].winner) {
        "the same player wins"
    } else if endings.iter().all(|ending| !ending.moved_last) {
        "whoever moves last loses"
    } else if endings.iter().all(|ending| ending.lead < 0) {
        "whoever has more pieces loses"
    } else {
        return Ok(());
    };
    let games = endings.len();
    let kind = if spec.is_general {
        GeneralFault::ReturnsForWrongSeats { pattern, games }.into()
    } else {
        FaultKind::ResultFromWrongSide { pattern, games }
    };
    let line = endings.into_iter().map(|ending| ending.line).min_by_key(Vec::len).unwrap_or_default();
    Err(Fault { kind, line })
}
