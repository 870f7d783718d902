//! Real numbers held as 16-bit floats in 64-bit words, four to a word, lowest bits first.

use half::f16;

/// How many numbers a word holds.
pub const PER_WORD: usize = 4;

/// The largest number that can be held.
pub const MAX: f32 = 65_504.0;

const BITS: usize = 16;
const MASK: u64 = 0xffff;

/// The bits of the number at an index. They are zero for `+0.0` alone.
#[inline]
pub fn bits(words: &[u64], index: usize) -> u16 {
    (words[index / PER_WORD] >> (index % PER_WORD * BITS)) as u16
}

/// Replaces the bits of the number at an index.
#[inline]
pub fn set_bits(words: &mut [u64], index: usize, bits: u16) {
    let shift = index % PER_WORD * BITS;
    let word = &mut words[index / PER_WORD];
    *word = *word & !(MASK << shift) | u64::from(bits) << shift;
}

/// The number at an index.
#[inline]
pub fn get(words: &[u64], index: usize) -> f32 {
    f16::from_bits(bits(words, index)).to_f32()
}

/// Replaces the number at an index, rounding it to about three decimal digits.
#[inline]
pub fn set(words: &mut [u64], index: usize, number: f32) {
    set_bits(words, index, f16::from_f32(number).to_bits());
}
