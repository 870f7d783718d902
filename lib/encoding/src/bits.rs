//! Sets of small numbers held in 64-bit words, lowest bit first.

use std::iter;

/// The set bits of one word, ascending.
#[inline]
pub fn of_word(mut word: u64) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        (word != 0).then(|| {
            let bit = word.trailing_zeros() as usize;
            word &= word - 1;
            bit
        })
    })
}

/// The set bits of several words, ascending.
#[inline]
pub fn of(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(index, &word)| of_word(word).map(move |bit| index * 64 + bit))
}

/// Sets one bit.
#[inline]
pub fn set(words: &mut [u64], bit: usize) {
    words[bit / 64] |= 1 << (bit % 64);
}

/// How many bits are set.
#[inline]
pub fn count(words: &[u64]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}

/// How many bits below a set bit are set. None if that bit is not set.
#[inline]
pub fn rank(words: &[u64], bit: usize) -> Option<usize> {
    let word = words[bit / 64];
    let below = word & ((1 << (bit % 64)) - 1);
    (word >> (bit % 64) & 1 == 1).then(|| count(&words[..bit / 64]) + below.count_ones() as usize)
}
