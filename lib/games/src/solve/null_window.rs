//! Finds a position's score from null-window searches, which cut off far more than one wide search.

use super::{Goal, Solution};
use crate::Action;

/// MTD(f), with a first test for a win: narrows `-limit..=limit` until its bounds meet, or agree in sign if the
/// goal is only the result.
///
/// `test(beta)` returns a fail-soft bound: at least `beta`, with a move that shows it, or less than `beta`.
pub(crate) fn mtdf(
    goal: Goal,
    limit: i32,
    mut test: impl FnMut(i32) -> Option<(i32, Action)>,
) -> Option<Solution> {
    let mut lower = -limit;
    let mut upper = limit;
    let mut action = None;
    let mut beta = 1;
    loop {
        let (bound, best) = test(beta)?;
        let fails_high = bound >= beta;
        if fails_high {
            lower = bound;
            action = Some(best);
        } else {
            upper = bound;
        }
        if lower >= upper || (goal == Goal::Result && lower.signum() == upper.signum()) {
            let score = if goal == Goal::Result { lower.signum() } else { lower };
            return Some(Solution { action: action.or(Some(best)), score });
        }
        beta = if fails_high { lower + 1 } else { upper };
    }
}
