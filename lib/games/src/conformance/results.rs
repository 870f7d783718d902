//! Whether results are given to the right side. No rule is wrong in itself, so this looks for patterns that
//! hardly any real game has.

use rand::rngs::Xoshiro256PlusPlus;

use super::{
    fault::{Fault, FaultKind, catch_panic},
    lines,
};
use crate::{
    Action, Outcome, Player, after,
    definition::{Definition, State},
};

const GAMES: usize = 300;
/// With fewer decisive games, a clean sweep may be chance.
const ENOUGH: usize = 40;

/// A game that someone won.
struct Ending {
    line: Vec<Action>,
    winner: Player,
    moved_last: bool,
    /// The winner's pieces, less the loser's.
    lead: i32,
}

fn ending(game: &impl Definition, line: Vec<Action>) -> Option<Ending> {
    let (&last, earlier) = line.split_last()?;
    let before = lines::replay(game, earlier);
    let end = after(&before, last);
    let Outcome::Win(winner) = end.outcome()? else { return None };
    let lead = if end.to_move() == winner { end.material() } else { -end.material() };
    Some(Ending { line, winner, moved_last: before.to_move() == winner, lead })
}

pub(super) fn check(game: &impl Definition, rng: &mut Xoshiro256PlusPlus) -> Result<(), Fault> {
    let mut endings = Vec::new();
    for _ in 0..GAMES {
        let line = lines::random_line(game, rng);
        endings.extend(catch_panic(|| Ok(ending(game, line.clone()))).map_err(|kind| kind.after(&line))?);
    }
    if game.spec().one_sided_random_play || endings.len() < ENOUGH {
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
    let kind = FaultKind::ResultFromWrongSide { pattern, games: endings.len() };
    let line = endings.into_iter().map(|ending| ending.line).min_by_key(Vec::len).unwrap_or_default();
    Err(Fault { kind, line })
}
