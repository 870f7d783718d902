//! Weights in the layouts that the kernels read, and their gradients in the layout of the flat vector.

use super::{
    FloatKernel,
    buffer::Buffer,
    matmul::Product,
    transform::{FILTER, POINTS},
};
use crate::heads::RUN;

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

    /// Takes `[outputs, inputs, 3, 3]`.
    pub fn set(&mut self, kernel: FloatKernel, weight: &[f32], swapped: bool) {
        let width = self.inputs * self.outputs;
        let [per_output, per_input] = if swapped { [self.inputs, 1] } else { [1, self.outputs] };
        let mut taps = Buffer::zeros(9 * width);
        let taps = &mut *taps;
        for (output, filters) in weight.chunks_exact(9 * self.inputs).enumerate() {
            for (input, filter) in filters.as_chunks::<9>().0.iter().enumerate() {
                let at = output * per_output + input * per_input;
                (0..9).for_each(|tap| taps[tap * width + at] = filter[tap]);
            }
        }
        let result = &mut self.points;
        kernel.multiply(Product { left: &FILTER, strides: [9, 1], right: taps, result, width, add: false });
    }

    /// Adds this gradient to `[outputs, inputs, 3, 3]`, and clears it.
    pub fn drain_into(&mut self, kernel: FloatKernel, gradient: &mut [f32]) {
        let width = self.inputs * self.outputs;
        let mut taps = Buffer::zeros(9 * width);
        let (taps, right) = (&mut *taps, &self.points);
        kernel.multiply(Product { left: &FILTER, strides: [1, 9], right, result: taps, width, add: false });
        for (output, filters) in gradient.chunks_exact_mut(9 * self.inputs).enumerate() {
            for (input, filter) in filters.as_chunks_mut::<9>().0.iter_mut().enumerate() {
                (0..9).for_each(|tap| filter[tap] += taps[tap * width + input * self.outputs + output]);
            }
        }
        self.points.fill(0.0);
    }
}

/// A linear layer. The rows that it reads and writes are padded with zeros to whole runs.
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
        let (outputs, inputs) = (bias.len(), weight.len() / bias.len());
        let (wide, tall) = (inputs.next_multiple_of(RUN), outputs.next_multiple_of(RUN));
        let (mut padded, mut transposed) = (Buffer::zeros(outputs * wide), Buffer::zeros(inputs * tall));
        for (output, row) in weight.chunks_exact(inputs).enumerate() {
            padded[output * wide..][..inputs].copy_from_slice(row);
            transposed[output..].iter_mut().step_by(tall).zip(row).for_each(|(to, from)| *to = *from);
        }
        let mut bias = bias.to_vec();
        bias.resize(tall, 0.0);
        Self { kernel, inputs, outputs, weight: padded, transposed, bias }
    }

    /// The length of a row of its output.
    pub fn width(&self) -> usize {
        self.bias.len()
    }

    pub fn forward(&self, input: &[f32], output: &mut [f32]) {
        for row in output.chunks_exact_mut(self.width()) {
            row.as_chunks_mut::<RUN>()
                .0
                .iter_mut()
                .zip(self.bias.as_chunks().0)
                .for_each(|(to, from)| *to = *from);
        }
        let (strides, right) = ([self.inputs.next_multiple_of(RUN), 1], &self.transposed);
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
        let (width, left) = (self.inputs.next_multiple_of(RUN), from_output);
        let mut padded = vec![0.0; self.outputs * width];
        let strides = [1, self.width()];
        self.kernel.multiply(Product { left, strides, right: input, result: &mut padded, width, add: false });
        weight
            .chunks_exact_mut(self.inputs)
            .zip(padded.chunks_exact(width))
            .for_each(|(to, from)| add(to, from));
        from_output.chunks_exact(self.width()).for_each(|row| add(bias, row));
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

/// Adds as many floats as both have.
#[inline]
pub(super) fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}
