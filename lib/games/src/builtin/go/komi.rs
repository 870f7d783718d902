//! Komi: which values there are, and which of them a run trains on.

use std::ops::RangeInclusive;

use rand::{RngExt, rngs::Xoshiro256PlusPlus};

/// A number of half points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct HalfPoints(i16);

impl HalfPoints {
    /// `what` names the number in an error.
    pub fn new(what: &str, points: f32, allowed: RangeInclusive<f32>) -> Result<Self, String> {
        if !allowed.contains(&points) || (2.0 * points).fract() != 0.0 {
            let (least, most) = allowed.into_inner();
            return Err(format!("{what} is {points}, but must be a whole or half number from {least} to {most}"));
        }
        Ok(Self((2.0 * points) as i16))
    }

    pub fn points(self) -> f32 {
        f32::from(self.0) / 2.0
    }

    /// A random number of half points, within `spread` of this one.
    pub fn varied(self, spread: Self, rng: &mut Xoshiro256PlusPlus) -> Self {
        Self(self.0 + rng.random_range(-spread.0..=spread.0))
    }
}
