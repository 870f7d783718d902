//! What a game's seats can earn, and how that maps to a network's values in -1..1.

use std::{
    fmt,
    hash::{Hash, Hasher},
};

use serde::{Deserialize, Serialize};

/// The most players that a game may have.
pub const MAX_PLAYERS: usize = 8;

/// The returns that a game can give a seat, in the game's own units.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReturnRange {
    /// Two players: one gets 1 and the other -1, or both get 0.
    #[default]
    WinDrawLoss,
    /// Two players, of whom one gains what the other loses.
    ZeroSum {
        /// The largest gain.
        max: f32,
    },
    /// Each seat's return lies in a range, whatever the others get.
    Bounded {
        /// The smallest return.
        min: f32,
        /// The largest return.
        max: f32,
    },
    /// Scores with no useful bound.
    Unbounded {
        /// The score that has the value 1/2. Values are most precise for scores of about this size.
        scale: f32,
    },
}

impl ReturnRange {
    /// The smallest and the largest return, unless there are none.
    pub const fn bounds(self) -> Option<(f32, f32)> {
        match self {
            Self::WinDrawLoss => Some((-1.0, 1.0)),
            Self::ZeroSum { max } => Some((-max, max)),
            Self::Bounded { min, max } => Some((min, max)),
            Self::Unbounded { .. } => None,
        }
    }

    /// Whether the second of two players always gets the negative of the first's return.
    pub const fn is_zero_sum(self) -> bool {
        matches!(self, Self::WinDrawLoss | Self::ZeroSum { .. })
    }

    /// Whether its numbers are finite, and leave room for more than one return.
    pub(crate) const fn is_valid(self) -> bool {
        let width = match self {
            Self::WinDrawLoss => 2.0,
            Self::ZeroSum { max } => 2.0 * max,
            Self::Bounded { min, max } => max - min,
            Self::Unbounded { scale } => scale,
        };
        width.is_normal() && width > 0.0
    }

    /// The variant and the bits of its numbers, by which ranges are compared and hashed.
    fn key(self) -> (u8, u32, u32) {
        match self {
            Self::WinDrawLoss => (0, 0, 0),
            Self::ZeroSum { max } => (1, 0, max.to_bits()),
            Self::Bounded { min, max } => (2, min.to_bits(), max.to_bits()),
            Self::Unbounded { scale } => (3, 0, scale.to_bits()),
        }
    }
}

impl PartialEq for ReturnRange {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for ReturnRange {}

impl Hash for ReturnRange {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.key().hash(hasher);
    }
}

impl fmt::Display for ReturnRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WinDrawLoss => f.write_str("wins, draws and losses"),
            Self::ZeroSum { max } => write!(f, "zero-sum returns up to {max}"),
            Self::Bounded { min, max } => write!(f, "returns from {min} to {max}"),
            Self::Unbounded { scale } => write!(f, "scores on a scale of {scale}"),
        }
    }
}

/// Converts between a return that is still to come, in the game's units, and a network's value in -1..=1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueScale {
    /// `value = (return - centre) / half_width`
    Linear {
        /// The return whose value is 0.
        centre: f32,
        /// How far from it the return with the value 1 lies.
        half_width: f32,
    },
    /// `value = return / (|return| + scale)`, the softsign function. Before its tanh, the network then predicts the
    /// logarithm of a large score.
    Softsign {
        /// The return whose value is 1/2.
        scale: f32,
    },
}

impl ValueScale {
    /// A softsign value is kept within this, so that a saturated network still gives a finite return.
    const MAX_SOFTSIGN: f32 = 0.9999;

    /// With points along the way, what is still to come is the difference of two returns in the range.
    pub(crate) fn new(range: ReturnRange, has_points: bool) -> Self {
        let (min, max) = match range {
            ReturnRange::Unbounded { scale } => return Self::Softsign { scale },
            bounded => bounded.bounds().expect("only an unbounded range has no bounds"),
        };
        if has_points {
            return Self::Linear { centre: 0.0, half_width: max - min };
        }
        Self::Linear { centre: (min + max) / 2.0, half_width: (max - min) / 2.0 }
    }

    /// The value of a return.
    #[inline]
    pub fn to_value(self, return_to_come: f32) -> f32 {
        match self {
            Self::Linear { centre, half_width } => ((return_to_come - centre) / half_width).clamp(-1.0, 1.0),
            Self::Softsign { scale } => return_to_come / (return_to_come.abs() + scale),
        }
    }

    /// The inverse of [`to_value`](Self::to_value).
    #[inline]
    pub fn to_return(self, value: f32) -> f32 {
        match self {
            Self::Linear { centre, half_width } => centre + value * half_width,
            Self::Softsign { scale } => scale * value / (1.0 - value.abs().min(Self::MAX_SOFTSIGN)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_return_survives_its_conversion_to_a_value() {
        let cases = [
            (ReturnRange::WinDrawLoss, false, [-1.0, 0.0, 1.0]),
            (ReturnRange::Bounded { min: -0.5, max: 1.0 }, false, [-0.5, 0.1, 1.0]),
            (ReturnRange::Bounded { min: 0.0, max: 10.0 }, true, [-10.0, 3.0, 10.0]),
            (ReturnRange::Unbounded { scale: 1000.0 }, true, [-50.0, 4.0, 90_000.0]),
        ];
        for (range, has_points, returns) in cases {
            let scale = ValueScale::new(range, has_points);
            for wanted in returns {
                let value = scale.to_value(wanted);
                assert!(value.abs() <= 1.0);
                assert!(
                    (scale.to_return(value) - wanted).abs() <= 1e-4 * (1.0 + wanted.abs()),
                    "{range} {wanted}"
                );
            }
        }
    }

    #[test]
    fn a_saturated_value_is_a_finite_score() {
        assert!(ValueScale::Softsign { scale: 10.0 }.to_return(1.0).is_finite());
    }
}
