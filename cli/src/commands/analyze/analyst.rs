//! Finds each seat's expected final return in any position, whoever is to move.

use anyhow::Result;
use spar_engine::{Analysis, Engine, SearchLimits};
use spar_games::{Action, Position, Returns, Rules, Turn, outcome_at};

/// The number of evenly spaced draws over which chance is averaged. It is exact for up to two dice, and it bounds the
/// work however often in a row chance moves.
const DRAWS: u32 = 720;

/// An engine, with the limits of each of its searches.
pub(super) struct Analyst<'a> {
    pub engine: &'a mut Engine,
    pub limits: SearchLimits,
    pub rules: Rules,
}

pub(super) fn after(position: &Position, action: Action) -> Position {
    let mut next = position.clone();
    assert!(next.play(action), "written games and the engine's moves are legal");
    next
}

/// Returns as they are printed, by seat.
pub(super) fn listed(returns: Returns) -> Vec<f32> {
    // Adding zero turns a draw's -0.0 into 0.0.
    returns.iter().map(|earned| earned + 0.0).collect()
}

impl Analyst<'_> {
    /// Searches a position where a seat is to move.
    pub fn think(&mut self, position: &Position) -> Result<Analysis> {
        Ok(self.engine.think(position, self.limits, &|| false)?)
    }

    /// It averages over chance's outcomes, so that a move is not judged by the luck that followed it.
    pub fn expected_returns(&mut self, position: &Position) -> Result<Returns> {
        self.average_over(position, DRAWS)
    }

    /// `draws` is this position's share of [`DRAWS`], and so of the search's limits.
    fn average_over(&mut self, position: &Position, draws: u32) -> Result<Returns> {
        match position.turn() {
            Turn::Over => Ok(position.returns()),
            Turn::Seat(_) => {
                let limits = SearchLimits {
                    simulations: (self.limits.simulations * draws).div_ceil(DRAWS),
                    time: self.limits.time.map(|time| time * draws / DRAWS),
                    ..self.limits
                };
                Ok(self.engine.think(position, limits, &|| false)?.returns)
            }
            Turn::Chance => {
                let mut mean = Returns::zero(self.rules.players());
                for (outcome, count) in spread(position, draws) {
                    let expected = self.average_over(&after(position, outcome), count)?;
                    mean.add_scaled(count as f32 / draws as f32, &expected);
                }
                Ok(mean)
            }
        }
    }
}

/// Divides evenly spaced draws among chance's outcomes, and leaves out those that get none.
fn spread(position: &Position, draws: u32) -> Vec<(Action, u32)> {
    let (outcomes, probabilities): (Vec<_>, Vec<_>) = position.chance_outcomes().unzip();
    let mut counts = vec![0; outcomes.len()];
    for draw in 0..draws {
        let quantile = (draw as f32 + 0.5) / draws as f32;
        counts[outcome_at(probabilities.iter().copied(), quantile)] += 1;
    }
    outcomes.into_iter().zip(counts).filter(|&(_, count)| count > 0).collect()
}
