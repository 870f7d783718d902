//! What the network sees of a position, in a form that can be compared.

use std::hash::{DefaultHasher, Hash, Hasher};

use spar_encoding::{Batch, Geometry, Inputs, reals};

use crate::{Position, conformance::position::encoded};

/// Real inputs are rounded to about one part in a thousand.
const RELATIVE_ROUNDING: f32 = 4e-3;
const ABSOLUTE_ROUNDING: f32 = 1e-3;

/// Whether two numbers may differ by rounding alone.
pub(super) fn is_close(one: f32, other: f32) -> bool {
    (one - other).abs() <= ABSOLUTE_ROUNDING + RELATIVE_ROUNDING * one.abs().max(other.abs())
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The observation of a decision or of an afterstate.
pub(super) struct Observed {
    /// From whose side it is.
    pub seat: usize,
    /// It holds this position alone.
    pub batch: Batch,
}

impl Observed {
    /// None for a position that the network is never shown.
    pub fn of(position: &Position, geometry: Geometry) -> Option<Self> {
        Some(Self { seat: Self::seat_of(position)?, batch: encoded(position, geometry) })
    }

    /// The seat from whose side a position is observed, if it is.
    pub fn seat_of(position: &Position) -> Option<usize> {
        position.turn().seat().or_else(|| position.afterstate_seat())
    }

    /// `[input_words]`
    pub fn words(&self) -> &[u64] {
        self.batch.get(0).planes
    }

    pub fn inputs(&self) -> Inputs<'_> {
        self.batch.geometry().split_inputs(self.words())
    }

    /// The real planes, `[real_planes, squares]`, and then the scalars.
    pub fn reals(&self) -> impl Iterator<Item = f32> {
        let words = self.inputs().reals;
        (0..self.batch.geometry().reals()).map(|index| reals::get(words, index))
    }
}
