//! The network's inputs for backgammon, from the side of the player on roll.

use super::board::{BAR, Board, CHECKERS, OFF, Side, opposites, pip_count, places_with};
use crate::Observation;

/// A place has a flag for each of its first checkers, and any more are counted in binary.
const UNARY_FLAGS: usize = 5;
const PLACE_FLAGS: usize = UNARY_FLAGS + 4;
/// The points and the bar, and then a flag for each number of checkers that are off.
const SIDE_FLAGS: usize = BAR * PLACE_FLAGS + CHECKERS as usize;
/// Four flags for each value of a die, of which as many are set as it is still to be played.
const DICE_START: usize = 2 * SIDE_FLAGS;
const AFTERSTATE_FLAG: usize = DICE_START + 6 * 4;
/// Set once the sides have passed each other.
const RACE_FLAG: usize = AFTERSTATE_FLAG + 1;
pub(super) const FLAGS: usize = RACE_FLAG + 1;
/// Each side's pip count and checkers off, and the lead in the race once the dice have been played.
pub(super) const SCALARS: usize = 5;

/// The pips of an average roll.
const MEAN_ROLL: f32 = 49.0 / 6.0;

fn observe_side(side: &Side, start: usize, observation: &mut Observation<'_>) {
    for place in crate::bits::of_word(places_with(side, 1).into()) {
        let first = start + (place - 1) * PLACE_FLAGS;
        let checkers = usize::from(side[place]);
        for checker in 0..checkers.min(UNARY_FLAGS) {
            observation.set_flag(first + checker);
        }
        for digit in crate::bits::of_word(checkers.saturating_sub(UNARY_FLAGS) as u64) {
            observation.set_flag(first + UNARY_FLAGS + digit);
        }
    }
    observation.set_flag(start + BAR * PLACE_FLAGS + usize::from(side[OFF]));
}

/// `dice` are those still to be played, in descending order. Before the roll there are none.
pub(super) fn observe(board: &Board, dice: &[u8], observation: &mut Observation<'_>) {
    observe_side(&board.own, 0, observation);
    observe_side(&board.other, SIDE_FLAGS, observation);
    for (index, &die) in dice.iter().enumerate() {
        let earlier_copies = if die == dice[0] { index } else { 0 };
        observation.set_flag(DICE_START + 4 * usize::from(die - 1) + earlier_copies);
    }
    if dice.is_empty() {
        observation.set_flag(AFTERSTATE_FLAG);
    }
    let own_rearmost = places_with(&board.own, 1).ilog2();
    let other_rearmost = opposites(places_with(&board.other, 1)).trailing_zeros();
    if own_rearmost < other_rearmost {
        observation.set_flag(RACE_FLAG);
    }

    let [own_pips, other_pips] = [&board.own, &board.other].map(|side| pip_count(side) as f32);
    let roll = if dice.is_empty() { MEAN_ROLL } else { dice.iter().sum::<u8>().into() };
    // The spread of a race grows with the root of its length.
    let lead = (other_pips - own_pips + roll - MEAN_ROLL / 2.0) / (own_pips + other_pips).sqrt();
    let [own_off, other_off] = [&board.own, &board.other].map(|side| f32::from(side[OFF]) / f32::from(CHECKERS));
    observation.set_scalars(&[own_pips / 100.0, other_pips / 100.0, own_off, other_off, lead / 2.0]);
}
