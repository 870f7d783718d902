//! The outcomes of a chance node, and drawing one.

use smallvec::SmallVec;

use crate::Action;

/// A chance node's outcomes in ascending order, each with its probability.
pub type ChanceOutcomes = SmallVec<[(Action, f32); 36]>;

/// The index of the outcome on which a number in 0..1 falls, when the probabilities are laid end to end. A uniform
/// number thus draws each outcome with its probability.
#[inline]
pub fn outcome_at(probabilities: impl IntoIterator<Item = f32>, mut quantile: f32) -> usize {
    let mut last = 0;
    for (index, probability) in probabilities.into_iter().enumerate() {
        if quantile < probability {
            return index;
        }
        quantile -= probability;
        last = index;
    }
    // Rounding can leave the sum a little short of one.
    last
}
