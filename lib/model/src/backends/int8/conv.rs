//! A 3x3 convolution on bytes, written once for every instruction set.
//!
//! Activations are `[rows, cols, inputs]` with no padding: taps that fall off the board are skipped.
//! Four input channels make a *group*, which is what one lane multiplies and sums at a time.
#![allow(unsafe_code)]

use std::{array, ops::Range};

use super::block::SimdBlock;
use crate::backends::SIMD_BLOCK;

/// A vector of 32-bit lanes, with the layout of `[i32; LANES]`. Its methods need its instruction set.
pub(super) trait Lanes: Copy {
    /// 8 or 16.
    const LANES: usize;
    /// The most squares whose sums are held in registers at once; at most 9.
    const TILE: usize;

    unsafe fn splat(lane: i32) -> Self;

    /// Adds to each lane the dot product of four unsigned 7-bit activations and four signed weights.
    unsafe fn dot(self, activations: Self, weights: Self) -> Self;
}

/// One layer's weights as bytes.
pub(super) struct QuantisedConv {
    rows: usize,
    cols: usize,
    groups: usize,
    outputs: usize,
    /// `[3 rows, groups, 3 cols, outputs]`, four bytes to a lane.
    weights: Vec<SimdBlock<i32>>,
    /// The quantisation scale of each output's weights: `[outputs]`.
    pub scales: Vec<SimdBlock<f32>>,
}

impl QuantisedConv {
    /// Quantises the first `inputs` input channels of `weight`, which is `[outputs, all inputs, 3, 3]`.
    pub fn new(weight: &[f32], outputs: usize, inputs: usize, (rows, cols): (usize, usize)) -> Self {
        assert!(outputs.is_multiple_of(SIMD_BLOCK), "the kernels write whole vectors");
        let groups = inputs.div_ceil(4);
        let mut lanes = vec![0; 9 * groups * outputs];
        let mut scales = Vec::new();
        for (output, filter) in weight.chunks(weight.len() / outputs).enumerate() {
            let filter = &filter[..inputs * 9];
            let scale = filter.iter().fold(f32::MIN_POSITIVE, |scale, w| scale.max(w.abs() / 127.0));
            for (index, w) in filter.iter().enumerate() {
                let input = index / 9;
                let row = index / 3 % 3;
                let col = index % 3;
                let byte = i32::from((w / scale).round() as i8 as u8);
                lanes[((row * groups + input / 4) * 3 + col) * outputs + output] |= byte << (input % 4 * 8);
            }
            scales.push(scale);
        }
        Self {
            rows,
            cols,
            groups,
            outputs,
            weights: SimdBlock::split(&lanes),
            scales: SimdBlock::split(&scales),
        }
    }

    /// From `[squares, groups * 4]` bytes to `[squares, outputs]` sums.
    ///
    /// # Safety
    /// The CPU must have `V`'s instruction set.
    #[inline(always)]
    pub unsafe fn apply<V: Lanes>(&self, input: &[u8], sums: &mut [SimdBlock<i32>]) {
        let squares = self.rows * self.cols;
        assert!(
            input.len() >= squares * self.groups * 4 && sums.len() * SIMD_BLOCK == squares * self.outputs
        );
        let input = input.as_ptr().cast::<i32>();
        let sums = sums.as_mut_ptr().cast::<i32>();
        // Even tiles, because a narrow one has too few sums to hide the multiplier's latency.
        let width = self.cols.div_ceil(self.cols.div_ceil(V::TILE));
        for output in (0..self.outputs).step_by(2 * V::LANES) {
            for col in (0..self.cols).step_by(width) {
                let cols = col..self.cols.min(col + width);
                // SAFETY: the assertion covers the buffers, and `cols` and the outputs lie within the layer.
                unsafe {
                    if output + 2 * V::LANES <= self.outputs {
                        self.strip_of_any_width::<V, 2>(input, sums, cols, output);
                    } else {
                        self.strip_of_any_width::<V, 1>(input, sums, cols, output);
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn strip_of_any_width<V: Lanes, const VECTORS: usize>(
        &self,
        input: *const i32,
        sums: *mut i32,
        cols: Range<usize>,
        output: usize,
    ) {
        macro_rules! widths {
            ($($width:literal)+) => {
                match cols.len() {
                    // SAFETY: as for the caller.
                    $($width if $width <= V::TILE => unsafe {
                        self.strip::<V, VECTORS, $width>(input, sums, cols.start, output)
                    },)+
                    _ => unreachable!("no tile is wider than V::TILE"),
                }
            };
        }
        widths!(1 2 3 4 5 6 7 8 9);
    }

    /// Computes `VECTORS` vectors of outputs for `WIDTH` columns, one row at a time.
    ///
    /// Each activation is loaded once and feeds the three squares that see it.
    #[inline(always)]
    unsafe fn strip<V: Lanes, const VECTORS: usize, const WIDTH: usize>(
        &self,
        input: *const i32,
        sums: *mut i32,
        col: usize,
        output: usize,
    ) {
        let Self { rows, cols, groups, outputs, .. } = *self;
        let has_left = col > 0;
        let has_right = col + WIDTH < cols;
        let weights = self.weights.as_ptr().cast::<i32>();
        for row in 0..rows {
            // SAFETY: source rows are clamped to the board, and the squares beside the tile are read only
            // where they exist. Columns and outputs are in range, as the caller promised.
            unsafe {
                let mut tile = [[V::splat(0); VECTORS]; WIDTH];
                for source in row.saturating_sub(1)..rows.min(row + 2) {
                    let mut activations = input.add((source * cols + col) * groups);
                    let mut filter = weights.add((source + 1 - row) * groups * 3 * outputs + output);
                    for _ in 0..groups {
                        let taps: [[V; VECTORS]; 3] = array::from_fn(|tap| {
                            filter.add(tap * outputs).cast::<[V; VECTORS]>().read_unaligned()
                        });
                        if has_left {
                            accumulate(&mut tile[0], activations.sub(groups), &taps[0]);
                        }
                        for x in 0..WIDTH {
                            let activation = activations.add(x * groups);
                            if x > 0 {
                                accumulate(&mut tile[x - 1], activation, &taps[2]);
                            }
                            accumulate(&mut tile[x], activation, &taps[1]);
                            if x + 1 < WIDTH {
                                accumulate(&mut tile[x + 1], activation, &taps[0]);
                            }
                        }
                        if has_right {
                            accumulate(&mut tile[WIDTH - 1], activations.add(WIDTH * groups), &taps[2]);
                        }
                        activations = activations.add(1);
                        filter = filter.wrapping_add(3 * outputs);
                    }
                }
                for (x, square) in tile.into_iter().enumerate() {
                    sums.add((row * cols + col + x) * outputs + output)
                        .cast::<[V; VECTORS]>()
                        .write_unaligned(square);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn accumulate<V: Lanes, const VECTORS: usize>(
    sums: &mut [V; VECTORS],
    group: *const i32,
    tap: &[V; VECTORS],
) {
    for vector in 0..VECTORS {
        // SAFETY: the caller has the instruction set and points at four readable bytes.
        sums[vector] = unsafe { sums[vector].dot(V::splat(group.read_unaligned()), tap[vector]) };
    }
}
