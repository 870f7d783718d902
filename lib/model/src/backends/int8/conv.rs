//! A 3x3 convolution on bytes, written once for every instruction set.
//!
//! Activations are `[rows, cols, inputs]` with no padding: taps that fall off the sides of the board are skipped.
//! Four input channels make a *group*, which is what one lane multiplies and sums at a time.
//!
//! Along a row the convolution is direct. Down a column it is Winograd's F(2, 3), which gives two rows of output for
//! four products instead of six. With `d` for the four rows of input, and `g` for the three rows of a filter:
//!
//! ```text
//! m0 = (d2 - d1) * (g0 - g1 + g2) / 2      upper = m1 + m0 + m2
//! m1 = (d2 + d1) * (g0 + g1 + g2) / 2      lower = m1 - m0 + m3
//! m2 = (d0 - d2) * g0
//! m3 = (d3 - d1) * g2
//! ```
//!
//! The instructions take unsigned activations, so each difference has [`MAX_ACTIVATION`] added. What that adds to the
//! outputs is known beforehand, and is subtracted.
#![allow(unsafe_code)]

use std::{array, ops::Range};

use super::block::SimdBlock;
use crate::backends::SIMD_BLOCK;

/// The largest quantised activation. `maddubs` adds two products in 16 bits, and each has a sum of two activations as
/// a factor, so four times this times [`MAX_WEIGHT`] must fit those.
pub(super) const MAX_ACTIVATION: u8 = 90;
const MAX_WEIGHT: f32 = 90.0;
/// `m0` to `m3`.
const PRODUCTS: usize = 4;
/// Rows of bytes are transformed this many at a time.
pub(super) const BYTE_BLOCK: usize = 64;

/// A vector of 32-bit lanes, with the layout of `[i32; LANES]`. Its methods need its instruction set.
pub(super) trait Lanes: Copy {
    /// 8 or 16.
    const LANES: usize;
    /// The most squares whose sums are held in registers at once; at most 9.
    const TILE: usize;

    unsafe fn splat(lane: i32) -> Self;

    unsafe fn sub(self, other: Self) -> Self;

    /// Adds to each lane the dot product of four unsigned activations and four signed weights.
    unsafe fn dot(self, activations: Self, weights: Self) -> Self;
}

/// One layer's weights as bytes.
pub(super) struct QuantisedConv {
    rows: usize,
    cols: usize,
    groups: usize,
    outputs: usize,
    /// `[PRODUCTS, groups, 3 cols, outputs]`, four bytes to a lane.
    weights: Vec<SimdBlock<i32>>,
    /// What the upper and the lower row of output gain from making the differences unsigned: `[2, cols, outputs]`.
    offsets: Vec<SimdBlock<i32>>,
    /// The quantisation scale of each output's weights: `[outputs]`.
    pub scales: Vec<SimdBlock<f32>>,
}

/// A filter's factor in each product, for each of its columns.
fn transform_filter(filter: &[f32; 9]) -> [[f32; PRODUCTS]; 3] {
    array::from_fn(|col| {
        let [g0, g1, g2] = [filter[col], filter[3 + col], filter[6 + col]];
        [(g0 - g1 + g2) / 2.0, (g0 + g1 + g2) / 2.0, g0, g2]
    })
}

/// The bytes of scratch that [`QuantisedConv::apply`] needs for this many inputs.
pub(super) fn scratch_bytes((rows, cols): (usize, usize), inputs: usize) -> usize {
    rows.div_ceil(2) * PRODUCTS * (cols * inputs).next_multiple_of(BYTE_BLOCK)
}

impl QuantisedConv {
    /// Quantises the first `inputs` input channels of `weight`, which is `[outputs, all inputs, 3, 3]`.
    pub fn new(weight: &[f32], outputs: usize, inputs: usize, (rows, cols): (usize, usize)) -> Self {
        assert!(outputs.is_multiple_of(SIMD_BLOCK), "the kernels write whole vectors");
        let groups = inputs.div_ceil(4);
        let mut lanes = vec![0; PRODUCTS * groups * 3 * outputs];
        let mut offsets = vec![0; 2 * cols * outputs];
        let mut scales = Vec::new();
        for (output, filters) in weight.chunks(weight.len() / outputs).enumerate() {
            let filters: Vec<_> = filters.as_chunks().0[..inputs].iter().map(transform_filter).collect();
            let factors = filters.as_flattened().as_flattened();
            let scale = factors.iter().fold(f32::MIN_POSITIVE, |scale, w| scale.max(w.abs() / MAX_WEIGHT));
            let mut totals = [[0; PRODUCTS]; 3];
            for (index, w) in factors.iter().enumerate() {
                let input = index / (3 * PRODUCTS);
                let tap = index / PRODUCTS % 3;
                let product = index % PRODUCTS;
                let quantised = (w / scale).round() as i8;
                let lane = &mut lanes[((product * groups + input / 4) * 3 + tap) * outputs + output];
                *lane |= i32::from(quantised as u8) << (input % 4 * 8);
                totals[tap][product] += i32::from(quantised) * i32::from(MAX_ACTIVATION);
            }
            for col in 0..cols {
                let taps_on_board = usize::from(col == 0)..if col + 1 == cols { 2 } else { 3 };
                for [m0, _, m2, m3] in &totals[taps_on_board] {
                    offsets[col * outputs + output] += m0 + m2;
                    offsets[(cols + col) * outputs + output] += m3 - m0;
                }
            }
            scales.push(scale);
        }
        Self {
            rows,
            cols,
            groups,
            outputs,
            weights: SimdBlock::split(&lanes),
            offsets: SimdBlock::split(&offsets),
            scales: SimdBlock::split(&scales),
        }
    }

    /// The bytes in a row of transformed activations, with padding.
    #[inline(always)]
    fn row_stride(&self) -> usize {
        (self.cols * self.groups * 4).next_multiple_of(BYTE_BLOCK)
    }

    /// Writes the activations' factor in each product: `[pairs of rows, PRODUCTS, row_stride]`.
    #[inline(always)]
    fn transform_input(&self, input: &[u8], transformed: &mut [u8]) {
        let row_length = self.cols * self.groups * 4;
        let stride = self.row_stride();
        for (pair, factors) in
            transformed.chunks_exact_mut(PRODUCTS * stride).take(self.rows.div_ceil(2)).enumerate()
        {
            for start in (0..row_length).step_by(BYTE_BLOCK) {
                let mut d = [[0; BYTE_BLOCK]; 4];
                for (index, block) in d.iter_mut().enumerate() {
                    if let Some(row) = (2 * pair + index).checked_sub(1).filter(|&row| row < self.rows) {
                        block.copy_from_slice(&input[row * row_length + start..][..BYTE_BLOCK]);
                    }
                }
                let difference = |a: usize, b: usize| -> [u8; BYTE_BLOCK] {
                    array::from_fn(|i| d[a][i].wrapping_add(MAX_ACTIVATION).wrapping_sub(d[b][i]))
                };
                let sum = array::from_fn(|i| d[1][i].wrapping_add(d[2][i]));
                for (product, block) in
                    [difference(2, 1), sum, difference(0, 2), difference(3, 1)].iter().enumerate()
                {
                    factors[product * stride + start..][..BYTE_BLOCK].copy_from_slice(block);
                }
            }
        }
    }

    /// From `[squares, groups * 4]` bytes, followed by [`BYTE_BLOCK`] spare ones, to `[squares, outputs]` sums.
    ///
    /// # Safety
    /// The CPU must have `V`'s instruction set.
    #[inline(always)]
    pub unsafe fn apply<V: Lanes>(&self, input: &[u8], scratch: &mut [u8], sums: &mut [SimdBlock<i32>]) {
        assert!(scratch.len() >= scratch_bytes((self.rows, self.cols), self.groups * 4));
        assert!(sums.len() * SIMD_BLOCK == self.rows * self.cols * self.outputs);
        self.transform_input(input, scratch);
        let input = scratch.as_ptr().cast::<i32>();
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

    /// Computes `VECTORS` vectors of outputs for `WIDTH` columns, two rows at a time.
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
        let offsets = self.offsets.as_ptr().cast::<i32>();
        let stride = self.row_stride() / 4;
        for row in (0..rows).step_by(2) {
            // SAFETY: the lower row is touched only where it exists, as are the squares beside the tile. Columns and
            // outputs are in range, as the caller promised.
            unsafe {
                let has_lower = row + 1 < rows;
                let upper = sums.add((row * cols + col) * outputs + output);
                let lower = upper.wrapping_add(cols * outputs);
                let upper_offsets = offsets.add(col * outputs + output);
                let lower_offsets = upper_offsets.add(cols * outputs);
                let mut tile = [[V::splat(0); VECTORS]; WIDTH];
                for product in 0..PRODUCTS - usize::from(!has_lower) {
                    let mut activations = input.add((row / 2 * PRODUCTS + product) * stride + col * groups);
                    let mut filter = weights.add(product * groups * 3 * outputs + output);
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
                    // The sums are `m0`, then `m0 + m1`, then the upper row, and last the lower row.
                    macro_rules! each_sum {
                        (|$sum:ident, $at:ident| $body:expr) => {
                            for x in 0..WIDTH {
                                for vector in 0..VECTORS {
                                    let $sum = &mut tile[x][vector];
                                    let $at = x * outputs + vector * V::LANES;
                                    $body;
                                }
                            }
                        };
                    }
                    match product {
                        0 | 3 if has_lower => each_sum!(|sum, at| store(lower.add(at), *sum)),
                        1 if has_lower => each_sum!(|sum, at| {
                            let m0: V = load(lower.add(at));
                            store(lower.add(at), sum.sub(m0).sub(m0).sub(load(lower_offsets.add(at))));
                        }),
                        2 => each_sum!(|sum, at| {
                            store(upper.add(at), sum.sub(load(upper_offsets.add(at))));
                            *sum = load(if has_lower { lower } else { upper }.add(at));
                        }),
                        _ => {}
                    }
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn load<V: Lanes>(from: *const i32) -> V {
    // SAFETY: the caller points at a vector's lanes.
    unsafe { from.cast::<V>().read_unaligned() }
}

#[inline(always)]
unsafe fn store<V: Lanes>(to: *mut i32, vector: V) {
    // SAFETY: the caller points at a vector's lanes.
    unsafe { to.cast::<V>().write_unaligned(vector) }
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
