//! One player's record against one other.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Estimate, Z95};

/// How many pairs gave a player 0, 0.5, 1, 1.5 and 2 points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Tally(pub [u32; 5]);

impl Tally {
    /// Adds a pair in which the player took this many half points, 0 to 4.
    pub fn add_pair(&mut self, half_points: usize) {
        self.0[half_points] += 1;
    }

    /// How many pairs there are.
    pub fn pairs(self) -> u64 {
        self.0.into_iter().map(u64::from).sum()
    }

    /// The same pairs from the opponent's side.
    pub fn reversed(mut self) -> Self {
        self.0.reverse();
        self
    }

    /// The sum over the pairs of a function of their score in 0..=1.
    pub fn sum(self, of: impl Fn(f64) -> f64) -> f64 {
        (0..5)
            .zip(self.0)
            .map(|(half_points, count)| f64::from(count) * of(f64::from(half_points) / 4.0))
            .sum()
    }

    /// The mean score of a game; one half if there is none.
    pub fn mean(self) -> f64 {
        if self.pairs() == 0 { 0.5 } else { self.sum(|score| score) / self.pairs() as f64 }
    }

    /// The mean score with its interval.
    ///
    /// As in Agresti and Coull's interval, it imagines one more pair won and one more lost. So a short sweep does
    /// not claim certainty.
    pub fn score(self) -> Estimate {
        let mut padded = self;
        padded += Self([1, 0, 0, 0, 1]);
        let (centre, value) = (padded.mean(), self.mean());
        let error = Z95 * padded.sum(|score| (score - centre).powi(2)).sqrt() / padded.pairs() as f64;
        Estimate { value, low: (centre - error).clamp(0.0, value), high: (centre + error).clamp(value, 1.0) }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own = own.saturating_add(other));
    }
}
