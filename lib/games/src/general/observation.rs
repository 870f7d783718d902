//! Writing a position's inputs, without knowing how they are packed.

use spar_encoding::{Geometry, bits, reals};

use super::contract::require;

/// The network's inputs for one position. They start at zero, so write only the others.
///
/// Real numbers are kept to about three decimal digits, and are learned best if they lie roughly within -1..1.
///
/// # Panics
/// Each method panics if an index is beyond the game's [`Geometry`], or if a number is not finite or is beyond
/// ±65,504.
pub struct Observation<'a> {
    geometry: &'a Geometry,
    /// `[input_words]`
    words: &'a mut [u64],
}

#[inline]
fn expect_index(what: &str, index: usize, count: usize) {
    require!(
        index < count,
        "the observation changes shape: it sets {what} {index}, and the geometry has {count}; \
         every position must fit the same geometry"
    );
}

impl<'a> Observation<'a> {
    #[inline]
    pub(super) fn new(geometry: &'a Geometry, words: &'a mut [u64]) -> Self {
        Self { geometry, words }
    }

    /// Sets a square of a bit plane. Squares are numbered `row * cols + col`, from the top left.
    #[inline]
    pub fn set_bit(&mut self, plane: usize, square: usize) {
        expect_index("plane", plane, self.geometry.planes);
        expect_index("square", square, self.geometry.squares());
        bits::set(&mut self.words[plane * self.geometry.plane_words()..], square);
    }

    /// Sets a whole bit plane from a bitboard, in which square `n` is bit `n % 64` of word `n / 64`. It also panics
    /// unless the words fit the board.
    #[inline]
    pub fn set_plane(&mut self, plane: usize, bitboard: &[u64]) {
        expect_index("plane", plane, self.geometry.planes);
        let words = self.geometry.plane_words();
        let spare_bits = (64 * words - self.geometry.squares()) as u32;
        require!(
            bitboard.len() == words && bitboard[words - 1].leading_zeros() >= spare_bits,
            "the observation changes shape: the bitboard of plane {plane} does not fit the board"
        );
        self.words[plane * words..][..words].copy_from_slice(bitboard);
    }

    /// Sets a square of a real plane.
    #[inline]
    pub fn set_real(&mut self, plane: usize, square: usize, number: f32) {
        expect_index("real plane", plane, self.geometry.real_planes);
        expect_index("square", square, self.geometry.squares());
        self.write_real(plane * self.geometry.squares() + square, number);
    }

    /// Sets a flag.
    #[inline]
    pub fn set_flag(&mut self, flag: usize) {
        expect_index("flag", flag, self.geometry.flags);
        bits::set(&mut self.words[self.geometry.flags_start()..], flag);
    }

    /// Sets a scalar.
    #[inline]
    pub fn set_scalar(&mut self, scalar: usize, number: f32) {
        expect_index("scalar", scalar, self.geometry.scalars);
        self.write_real(self.geometry.real_planes * self.geometry.squares() + scalar, number);
    }

    /// Sets all of the scalars. It also panics unless there is one number for each.
    #[inline]
    pub fn set_scalars(&mut self, numbers: &[f32]) {
        require!(
            numbers.len() == self.geometry.scalars,
            "the observation changes shape: it has {} scalars, and the geometry has {}; \
             every position must fit the same geometry",
            numbers.len(),
            self.geometry.scalars
        );
        for (scalar, &number) in numbers.iter().enumerate() {
            self.set_scalar(scalar, number);
        }
    }

    #[inline]
    fn write_real(&mut self, index: usize, number: f32) {
        require!(
            number.abs() <= reals::MAX,
            "the observation is not finite, or is beyond ±65,504: it holds {number}; \
             scale each input to about -1..1"
        );
        reals::set(&mut self.words[self.geometry.reals_start()..], index, number);
    }
}
