//! The mean of independent numbers, such as a player's returns, with its interval.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Estimate, Z95};

/// The 97.5th percentile of Student's t distribution for 1 to 4 degrees of freedom, where no short series is accurate.
const SMALL_T95: [f64; 4] = [12.71, 4.30, 3.18, 2.78];

/// The sums from which a mean and its interval follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Moments {
    /// How many numbers there are.
    pub count: u32,
    /// Their sum.
    pub sum: f64,
    /// The sum of their squares.
    pub sum_of_squares: f64,
}

impl Moments {
    /// Adds a number.
    pub fn push(&mut self, number: f64) {
        *self += Self { count: 1, sum: number, sum_of_squares: number * number };
    }

    /// The mean, unless there is no number.
    pub fn mean(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / f64::from(self.count))
    }

    /// The sum of the squared deviations from the mean.
    pub fn squared_deviations(self) -> f64 {
        (self.sum_of_squares - self.sum * self.mean().unwrap_or(0.0)).max(0.0)
    }

    /// The mean with Student's interval, `m ± t s / √n`. It takes two numbers to have one.
    pub fn estimate(self) -> Option<Estimate> {
        let value = self.mean().filter(|_| self.count > 1)?;
        let degrees = self.count - 1;
        let variance = self.squared_deviations() / f64::from(degrees);
        let error = t95(degrees) * (variance / f64::from(self.count)).sqrt();
        Some(Estimate { value, low: value - error, high: value + error })
    }
}

/// The 97.5th percentile of Student's t distribution, by the first terms of its expansion about the normal one.
fn t95(degrees: u32) -> f64 {
    let first = (Z95.powi(3) + Z95) / 4.0;
    let second = (5.0 * Z95.powi(5) + 16.0 * Z95.powi(3) + 3.0 * Z95) / 96.0;
    let expansion = Z95 + first / f64::from(degrees) + second / f64::from(degrees).powi(2);
    SMALL_T95.get(degrees as usize - 1).copied().unwrap_or(expansion)
}

impl AddAssign for Moments {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.sum += other.sum;
        self.sum_of_squares += other.sum_of_squares;
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(numbers: I) -> Self {
        let mut moments = Self::default();
        for number in numbers {
            moments.push(number);
        }
        moments
    }
}
