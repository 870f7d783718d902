//! Weights in the layouts that the kernels read, and their gradients in the layout of the flat vector.

use super::{
    FloatKernel,
    buffer::Buffer,
    matmul::Product,
    transform::{FILTER, POINTS},
};
use crate::{Shape, backends::SIMD_BLOCK};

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

/// A linear layer. The rows that it reads and writes are padded with zeros to whole SIMD blocks.
pub(super) struct Dense {
    kernel: FloatKernel,
    inputs: usize,
    outputs: usize,
    /// `[outputs, padded inputs]`
    weight: Buffer,
    /// `[inputs, padded outputs]`
    transposed: Buffer,
    /// `[padded outputs]`
    bias: Vec<f32>,
}

impl Dense {
    /// `weight` is `[outputs, inputs]`.
    pub fn new(kernel: FloatKernel, weight: &[f32], bias: &[f32]) -> Self {
        let outputs = bias.len();
        let inputs = weight.len() / bias.len();
        let padded_inputs = inputs.next_multiple_of(SIMD_BLOCK);
        let padded_outputs = outputs.next_multiple_of(SIMD_BLOCK);
        let mut padded = Buffer::zeros(outputs * padded_inputs);
        let mut transposed = Buffer::zeros(inputs * padded_outputs);
        for (output, row) in weight.chunks_exact(inputs).enumerate() {
            padded[output * padded_inputs..][..inputs].copy_from_slice(row);
            for (to, from) in transposed[output..].iter_mut().step_by(padded_outputs).zip(row) {
                *to = *from;
            }
        }
        let mut bias = bias.to_vec();
        bias.resize(padded_outputs, 0.0);
        Self { kernel, inputs, outputs, weight: padded, transposed, bias }
    }

    /// The length of a row of its output.
    pub fn width(&self) -> usize {
        self.bias.len()
    }

    pub fn forward(&self, input: &[f32], output: &mut [f32]) {
        for row in output.chunks_exact_mut(self.width()) {
            for (to, from) in row.as_chunks_mut::<SIMD_BLOCK>().0.iter_mut().zip(self.bias.as_chunks().0) {
                *to = *from;
            }
        }
        let strides = [self.inputs.next_multiple_of(SIMD_BLOCK), 1];
        let right = &self.transposed;
        self.kernel.multiply(Product {
            left: input,
            strides,
            right,
            result: output,
            width: self.width(),
            add: true,
        });
    }

    /// Adds to the gradients of the weight and the bias, and replaces that of the input.
    pub fn backward(
        &self,
        input: &[f32],
        from_output: &[f32],
        [weight, bias]: [&mut [f32]; 2],
        to_input: &mut [f32],
    ) {
        let width = self.inputs.next_multiple_of(SIMD_BLOCK);
        let left = from_output;
        let mut padded = vec![0.0; self.outputs * width];
        let strides = [1, self.width()];
        self.kernel.multiply(Product { left, strides, right: input, result: &mut padded, width, add: false });
        for (to, from) in weight.chunks_exact_mut(self.inputs).zip(padded.chunks_exact(width)) {
            add(to, from);
        }
        for row in from_output.chunks_exact(self.width()) {
            add(bias, row);
        }
        let strides = [self.width(), 1];
        self.kernel.multiply(Product {
            left,
            strides,
            right: &self.weight,
            result: to_input,
            width,
            add: false,
        });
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

/// Adds `terms` to `sums`, as far as the shorter of them goes.
#[inline]
pub(super) fn add(sums: &mut [f32], terms: &[f32]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += term;
    }
}
