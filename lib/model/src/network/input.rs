//! How a position's inputs reach a tower: as a board, as a vector, or as both.

use spar_encoding::{bits, reals};

use super::shape::Shape;

/// A tower's inputs, in a backend's own layout. A part that would be empty is absent.
pub struct TowerInput<T> {
    /// `[squares, shape.board_inputs()]`: the bit planes, the real planes, and then a plane of ones, which shows
    /// where the board ends and the padding begins.
    pub board: Option<T>,
    /// `[shape.vector_inputs()]`: the bit planes, the flags, the real planes and the scalars, each plane square by
    /// square. The planes are left out if `board` has them.
    pub vector: Option<T>,
}

impl Shape {
    /// The numbers for each square in [`TowerInput::board`].
    pub fn board_inputs(&self) -> usize {
        if self.architecture.is_spatial() { self.geometry.planes + self.geometry.real_planes + 1 } else { 0 }
    }

    /// The length of [`TowerInput::vector`].
    pub fn vector_inputs(&self) -> usize {
        let geometry = self.geometry;
        let planes = if self.architecture.is_spatial() { 0 } else { geometry.planes + geometry.real_planes };
        planes * geometry.squares() + geometry.flags + geometry.scalars
    }

    /// Writes the board of a position's inputs, `[input_words]`, into zeros. Its squares are `stride` floats apart.
    #[inline]
    pub(crate) fn write_board(&self, words: &[u64], board: &mut [f32], stride: usize) {
        let geometry = self.geometry;
        let squares = geometry.squares();
        let inputs = geometry.split_inputs(words);
        for (plane, words) in inputs.each_bit_plane(geometry).enumerate() {
            bits::of(words).for_each(|square| board[square * stride + plane] = 1.0);
        }
        for plane in 0..geometry.real_planes {
            for square in 0..squares {
                let number = reals::get(inputs.reals, plane * squares + square);
                board[square * stride + geometry.planes + plane] = number;
            }
        }
        let ones = geometry.planes + geometry.real_planes;
        for square in 0..squares {
            board[square * stride + ones] = 1.0;
        }
    }

    /// Appends the index and the value of each entry that is not zero in the vector of a position's inputs.
    #[inline(always)]
    pub(crate) fn push_vector_entries(&self, words: &[u64], entries: &mut Vec<(usize, f32)>) {
        let geometry = self.geometry;
        let inputs = geometry.split_inputs(words);
        let mut push_bits = |words: &[u64], start: usize| {
            for (index, &word) in words.iter().enumerate() {
                // An iterator of known length is appended without a check of the capacity for each bit.
                let mut rest = word;
                entries.extend((0..word.count_ones()).map(|_| {
                    let bit = rest.trailing_zeros() as usize;
                    rest &= rest - 1;
                    (start + 64 * index + bit, 1.0)
                }));
            }
        };
        let mut start = 0;
        let mut first_real = 0;
        if self.architecture.is_spatial() {
            first_real = geometry.real_planes * geometry.squares();
        } else {
            for plane in inputs.each_bit_plane(geometry) {
                push_bits(plane, start);
                start += geometry.squares();
            }
        }
        push_bits(inputs.flags, start);
        for (index, real) in (start + geometry.flags..).zip(first_real..geometry.reals()) {
            if reals::bits(inputs.reals, real) != 0 {
                entries.push((index, reals::get(inputs.reals, real)));
            }
        }
    }
}
