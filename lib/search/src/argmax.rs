//! The tie-breaking rule that every selection shares.

/// The index of the first largest score.
#[inline]
pub(crate) fn argmax(scores: impl Iterator<Item = f32>) -> usize {
    let first_largest = |best: (usize, f32), next: (usize, f32)| if next.1 > best.1 { next } else { best };
    scores.enumerate().fold((0, f32::NEG_INFINITY), first_largest).0
}
