//! Controllers ask for a depth, which MCTS does not have, so each depth stands for a number of simulations.

use crate::MAX_SIMULATIONS;

/// `32 * 1.5^depth`, up to the most that a search may have.
pub(super) fn simulations_at(depth: u32) -> u32 {
    (32.0 * 1.5_f64.powi(depth.min(60) as i32)).min(MAX_SIMULATIONS.into()) as u32
}

/// The inverse of [`simulations_at`]: the greatest depth that this many simulations reach.
pub(super) fn depth_of(simulations: u32) -> u32 {
    let is_reached =
        |depth: &u32| simulations_at(*depth) <= simulations && simulations_at(depth - 1) < MAX_SIMULATIONS;
    (1..).take_while(is_reached).last().unwrap_or(1)
}
