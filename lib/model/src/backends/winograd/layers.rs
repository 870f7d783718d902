//! Weights in the layouts that the kernels read, and their gradients in the layout of the flat vector.

use super::transform::{FILTER, POINTS};
use crate::{
    FloatKernel, Shape,
    backends::{
        SIMD_BLOCK,
        float::{buffer::Buffer, matmul::Product},
    },
};

/// A convolution's filters at Winograd's points, or their gradient.
pub(super) struct Filters {
    inputs: usize,
    outputs: usize,
    /// `[POINTS, inputs, outputs]`, or with the last two swapped.
    pub points: Buffer,
}

impl Filters {
    pub fn zeros(inputs: usize, outputs: usize) -> Self {
        Self { inputs, outputs, points: Buffer::zeros(POINTS * inputs * outputs) }
    }

    /// Transforms `weight`, which is `[outputs, inputs, 3, 3]`. The backward pass needs its filters `swapped`.
    pub fn set(&mut self, kernel: FloatKernel, weight: &[f32], swapped: bool) {
        let width = self.inputs * self.outputs;
        let [per_output, per_input] = if swapped { [self.inputs, 1] } else { [1, self.outputs] };
        let mut taps = Buffer::zeros(9 * width);
        let taps = &mut *taps;
        for (output, filters) in weight.chunks_exact(9 * self.inputs).enumerate() {
            for (input, filter) in filters.as_chunks::<9>().0.iter().enumerate() {
                let at = output * per_output + input * per_input;
                for (tap, &weight) in filter.iter().enumerate() {
                    taps[tap * width + at] = weight;
                }
            }
        }
        let result = &mut self.points;
        kernel.multiply(Product { left: &FILTER, strides: [9, 1], right: taps, result, width, add: false });
    }

    /// Adds this gradient to `[outputs, inputs, 3, 3]`, and clears it.
    pub fn drain_into(&mut self, kernel: FloatKernel, gradient: &mut [f32]) {
        let width = self.inputs * self.outputs;
        let mut taps = Buffer::zeros(9 * width);
        let taps = &mut *taps;
        let right = &self.points;
        kernel.multiply(Product { left: &FILTER, strides: [1, 9], right, result: taps, width, add: false });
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
