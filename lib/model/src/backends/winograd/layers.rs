//! Weights in the layouts that the kernels read, and their gradients in the layout of the flat vector.

use super::{tiling::Tiling, transform};
use crate::{
    FloatKernel, Shape,
    backends::{
        SIMD_BLOCK,
        float::{buffer::Buffer, matmul::Product, precision::bf16_pair},
    },
};

/// A convolution's filters at Winograd's points, or their gradient.
pub(super) struct Filters {
    inputs: usize,
    outputs: usize,
    /// `[points, 9]`
    transform: Vec<f32>,
    /// `[points, inputs, outputs]`, or with the last two swapped. In bf16, neighbouring rows of filters share their lanes.
    pub points: Buffer,
}

impl Filters {
    /// Filters that have yet to be [`set`](Self::set), for a layer with this many inputs.
    pub fn unset(shape: Shape, inputs: usize, kernel: FloatKernel) -> Self {
        Self::with_rows(shape, inputs, if kernel.convolves_in_bf16() { inputs.div_ceil(2) } else { inputs })
    }

    /// A gradient of zero.
    pub fn gradient(shape: Shape, inputs: usize) -> Self {
        Self::with_rows(shape, inputs, inputs)
    }

    fn with_rows(shape: Shape, inputs: usize, rows: usize) -> Self {
        let side = Tiling::side_for(shape.geometry);
        let points = Buffer::zeros(side * side * rows * shape.channels);
        Self { inputs, outputs: shape.channels, transform: transform::filter_matrix(side), points }
    }

    /// Transforms `weight`, which is `[outputs, inputs, 3, 3]`. The backward pass needs its filters `swapped`, which
    /// takes as many inputs as outputs.
    pub fn set(&mut self, kernel: FloatKernel, weight: &[f32], swapped: bool) {
        let Self { inputs, outputs, .. } = *self;
        let rows = if kernel.convolves_in_bf16() { inputs.next_multiple_of(2) } else { inputs };
        let width = rows * outputs;
        let [per_output, per_input] = if swapped { [inputs, 1] } else { [1, outputs] };
        let mut taps = Buffer::zeros(9 * width);
        let taps = &mut *taps;
        for (output, filters) in weight.chunks_exact(9 * inputs).enumerate() {
            for (input, filter) in filters.as_chunks::<9>().0.iter().enumerate() {
                let at = output * per_output + input * per_input;
                for (tap, &weight) in filter.iter().enumerate() {
                    taps[tap * width + at] = weight;
                }
            }
        }
        let transform = |left: &[f32], result: &mut [f32]| {
            kernel.multiply(Product { left, strides: [9, 1], right: taps, result, width, add: false });
        };
        if !kernel.convolves_in_bf16() {
            transform(&self.transform, &mut self.points);
            return;
        }
        // A few points at a time, so that their floats stay in the cache until they are rounded.
        const POINTS_AT_ONCE: usize = 4;
        let mut floats = Buffer::zeros(POINTS_AT_ONCE * width);
        let groups = self.points.chunks_mut(POINTS_AT_ONCE * width / 2);
        for (matrix, pairs) in self.transform.chunks(POINTS_AT_ONCE * 9).zip(groups) {
            let floats = &mut floats[..2 * pairs.len()];
            transform(matrix, floats);
            kernel.vectorized(|| pair_rows(floats, outputs, pairs));
        }
    }

    /// Adds this gradient to `[outputs, inputs, 3, 3]`, and clears it.
    pub fn drain_into(&mut self, kernel: FloatKernel, gradient: &mut [f32]) {
        let width = self.inputs * self.outputs;
        let mut taps = Buffer::zeros(9 * width);
        let taps = &mut *taps;
        let left = &self.transform;
        kernel.multiply(Product {
            left,
            strides: [1, 9],
            right: &self.points,
            result: taps,
            width,
            add: false,
        });
        for (output, filters) in gradient.chunks_exact_mut(9 * self.inputs).enumerate() {
            for (input, filter) in filters.as_chunks_mut::<9>().0.iter_mut().enumerate() {
                for (tap, sum) in filter.iter_mut().enumerate() {
                    *sum += taps[tap * width + input * self.outputs + output];
                }
            }
        }
        self.points.fill(0.0);
    }
}

/// Rounds a matrix to bf16, with each two rows in the lanes of one.
#[inline(always)]
fn pair_rows(matrix: &[f32], columns: usize, pairs: &mut [f32]) {
    for (rows, pairs) in matrix.chunks_exact(2 * columns).zip(pairs.chunks_exact_mut(columns)) {
        let (first, second) = rows.as_chunks::<SIMD_BLOCK>().0.split_at(columns / SIMD_BLOCK);
        for ((pairs, first), second) in
            pairs.as_chunks_mut::<SIMD_BLOCK>().0.iter_mut().zip(first).zip(second)
        {
            *pairs = std::array::from_fn(|i| bf16_pair(first[i], second[i]));
        }
    }
}

/// The backward pass of global pooling: adds an equal share of each mean's gradient, `[boards, channels]`, to every
/// square of its board.
pub(super) fn global_pool_backward(
    Shape { geometry, channels, .. }: Shape,
    from_means: &[f32],
    to_boards: &mut [f32],
) {
    let squares = geometry.squares();
    for (mean, board) in
        from_means.chunks_exact(channels).zip(to_boards.chunks_exact_mut((squares + 1) * channels))
    {
        for (index, block) in mean.as_chunks::<SIMD_BLOCK>().0.iter().enumerate() {
            let share = block.map(|gradient| gradient / squares as f32);
            for block in
                board.as_chunks_mut::<SIMD_BLOCK>().0[index..].iter_mut().step_by(channels / SIMD_BLOCK)
            {
                *block = std::array::from_fn(|i| block[i] + share[i]);
            }
        }
    }
}
