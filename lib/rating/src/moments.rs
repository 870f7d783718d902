//! The mean of independent numbers, such as a player's returns, with its interval.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Estimate, Z95};

/// The 97.5th percentile of Student's t distribution for 1 to 4 degrees of freedom, where no short series is accurate.
const SMALL_T95: [f64; 4] = [12.71, 4.30, 3.18, 2.78];
/// Numbers with neither bounds nor spread are taken to lie within this many times their size of their mean. The interval
/// of a single normal number then covers its mean 95% of the time or more, whatever the variance.
const UNBOUNDED_REACH: f64 = 10.0;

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

    /// The mean with its interval, for numbers within `bounds`, if they have any.
    ///
    /// That is Student's interval, `m ± t s / √n`, within the bounds. A small sample may show less spread than there is,
    /// or none. So the interval also covers the mean that results if the numbers that it may have missed lie at a bound.
    pub fn estimate(self, bounds: Option<(f32, f32)>) -> Option<Estimate> {
        let value = self.mean()?;
        let error = self.student_error();
        let (min, max) = match (bounds, error) {
            (Some((min, max)), _) => (f64::from(min).min(value), f64::from(max).max(value)),
            (None, Some(error)) => return Some(Estimate { value, low: value - error, high: value + error }),
            (None, None) => {
                let reach = UNBOUNDED_REACH * value.abs().max(1.0);
                (value - reach, value + reach)
            }
        };
        // The largest share of all numbers that a sample of this size misses with a probability of 2.5%.
        let missed = 1.0 - 0.025_f64.powf(1.0 / f64::from(self.count));
        let margin = |room: f64| error.unwrap_or(0.0).max(missed * room);
        let low = (value - margin(value - min)).max(min);
        let high = (value + margin(max - value)).min(max);
        Some(Estimate { value, low, high })
    }

    /// Half the width of Student's interval. None if the numbers differ by no more than rounding.
    fn student_error(self) -> Option<f64> {
        if self.count < 2 || self.squared_deviations() <= 1e-12 * self.sum_of_squares {
            return None;
        }
        let degrees = self.count - 1;
        let variance = self.squared_deviations() / f64::from(degrees);
        Some(t95(degrees) * (variance / f64::from(self.count)).sqrt())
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
