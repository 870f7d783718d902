//! Scores and Elo ratings with intervals, a run's learning curve, and the choice of the games that measure it best.
//!
//! The two games of a colour-swapped pair share an opening, so they are not independent. Pairs are, and every
//! interval here is computed on pairs. With three or more seats, a "pair" has a game for each rotation of the seats.

mod bradley_terry;
mod curve;
mod design;
mod league;
mod mean_returns;
mod moments;
mod pentanomial;
mod prior;

pub use bradley_terry::{Pairing, Ratings};
pub use curve::{Assessment, Checkpoint, Curve, CurveGain, Trend};
pub use league::{CALIBRATION_PAIRS, League, LeagueFit, Player};
pub use mean_returns::ReturnsFit;
pub use moments::Moments;
pub use pentanomial::{RoundedTally, Tally};
use serde::{Deserialize, Serialize};

/// The normal distribution's 97.5th percentile.
const Z95: f64 = 1.96;

/// An estimate with its 95% confidence interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Estimate {
    /// The point estimate.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

impl Estimate {
    /// The estimate of a normal distribution's mean.
    fn normal(value: f64, variance: f64) -> Self {
        let error = Z95 * variance.max(0.0).sqrt();
        Self { value, low: value - error, high: value + error }
    }

    /// Half the width of the interval.
    pub fn margin(self) -> f64 {
        (self.high - self.low) / 2.0
    }

    fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { value: change(self.value), low: change(self.low), high: change(self.high) }
    }
}

/// How many games a pair between two players has, in a game with this many seats.
pub fn games_per_pair(seats: usize) -> u64 {
    seats.max(2) as u64
}

/// The expected score of a player who is this many Elo stronger: `1 / (1 + 10^(-elo / 400))`.
pub fn expected_score(elo: f64) -> f64 {
    1.0 / (1.0 + 10_f64.powf(-elo / 400.0))
}
