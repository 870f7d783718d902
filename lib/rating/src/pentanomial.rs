//! Pentanomial counts: one player's results against another, counted by pairs of games.
//!
//! The two games of a pair share an opening, with the colours swapped. A pair has five possible totals, hence the name.
//! Counting pairs instead of games accounts for the correlation that a lopsided opening causes.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Estimate, Z95};

/// Pentanomial counts: how many colour-swapped pairs of games gave a player 0, 0.5, 1, 1.5 and 2 points.
#[doc(alias = "Pentanomial")]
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

    /// These pairs, other than those of `part`.
    pub fn without(self, part: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].saturating_sub(part.0[index])))
    }

    /// The sum of `of(x)` over all pairs, where `x` is a pair's mean score in 0..=1.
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
    /// The interval is `m ± 1.96 √Σ(x - m)² / n`, over `n` pairs with scores `x` and mean `m`. Those include one virtual
    /// pair won and one lost, so that a short sweep does not claim certainty. The padding follows Agresti and Coull,
    /// "Approximate is Better than 'Exact' for Interval Estimation of Binomial Proportions", 1998.
    pub fn score(self) -> Estimate {
        let mut padded = self;
        padded += Self([1, 0, 0, 0, 1]);
        let centre = padded.mean();
        let value = self.mean();
        let error = Z95 * padded.sum(|score| (score - centre).powi(2)).sqrt() / padded.pairs() as f64;
        Estimate { value, low: (centre - error).clamp(0.0, value), high: (centre + error).clamp(value, 1.0) }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own = own.saturating_add(other);
        }
    }
}

/// Pentanomial counts of scores that need not be multiples of a quarter, as with three or more seats.
///
/// Each score is rounded to a quarter, and the error is carried to the next. So the rounding has no bias, and the total
/// is never more than an eighth from the true one.
#[derive(Clone, Copy, Debug, Default)]
pub struct RoundedTally {
    tally: Tally,
    /// In half points.
    carry: f64,
}

impl RoundedTally {
    /// Adds a pair with this mean score, from 0 to 1.
    pub fn push(&mut self, score: f64) {
        let exact = 4.0 * score + self.carry;
        let half_points = exact.round_ties_even().clamp(0.0, 4.0);
        self.carry = exact - half_points;
        self.tally.add_pair(half_points as usize);
    }

    /// The counts so far.
    pub fn tally(self) -> Tally {
        self.tally
    }
}

impl FromIterator<f64> for Tally {
    /// Counts pairs by their mean scores, as [`RoundedTally`] does.
    fn from_iter<I: IntoIterator<Item = f64>>(scores: I) -> Self {
        let mut rounded = RoundedTally::default();
        for score in scores {
            rounded.push(score);
        }
        rounded.tally
    }
}
