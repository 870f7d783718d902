//! Scores and Elo ratings with intervals.
//!
//! The two games of a colour-swapped pair share an opening, so they are not independent. Pairs are, and every
//! interval here is computed on pairs.

mod fit;
mod tally;

pub use fit::{Encounter, Ratings};
use serde::{Deserialize, Serialize};
pub use tally::Tally;

/// The normal distribution's 97.5th percentile.
const Z95: f64 = 1.96;

/// An estimate with its 95% interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Estimate {
    /// The best guess.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

/// The expected score of a player who is this many Elo stronger.
pub fn expected_score(elo: f64) -> f64 {
    1.0 / (1.0 + 10_f64.powf(-elo / 400.0))
}
