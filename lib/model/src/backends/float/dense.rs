//! A linear layer on the matrix product, forward and backward.

use super::{
    add,
    buffer::Buffer,
    matmul::Product,
    rows::{Entry, RowProduct},
};
use crate::{FloatKernel, backends::SIMD_BLOCK};

/// A linear layer. The rows that it reads and writes are padded with zeros to whole SIMD blocks.
pub(crate) struct Dense {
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
        let mut dense = Self::zeros(kernel, weight.len() / bias.len(), bias.len());
        dense.set([weight, bias]);
        dense
    }

    pub fn zeros(kernel: FloatKernel, inputs: usize, outputs: usize) -> Self {
        let padded_outputs = outputs.next_multiple_of(SIMD_BLOCK);
        Self {
            kernel,
            inputs,
            outputs,
            weight: Buffer::zeros(outputs * inputs.next_multiple_of(SIMD_BLOCK)),
            transposed: Buffer::zeros(inputs * padded_outputs),
            bias: vec![0.0; padded_outputs],
        }
    }

    /// Replaces the weight, `[outputs, inputs]`, and the bias.
    pub fn set(&mut self, [weight, bias]: [&[f32]; 2]) {
        let inputs = self.inputs;
        let input_width = self.input_width();
        let width = self.width();
        for (padded, row) in self.weight.chunks_exact_mut(input_width).zip(weight.chunks_exact(inputs)) {
            padded[..inputs].copy_from_slice(row);
        }
        // A band of rows at a time, so that the lines that it reads stay in the cache.
        for (index, band) in weight.chunks(SIMD_BLOCK * inputs).enumerate() {
            let rows = band.len() / inputs;
            for (input, column) in self.transposed.chunks_exact_mut(width).enumerate() {
                for (row, entry) in column[index * SIMD_BLOCK..][..rows].iter_mut().enumerate() {
                    *entry = band[row * inputs + input];
                }
            }
        }
        self.bias[..self.outputs].copy_from_slice(bias);
    }

    /// The length of a row of its output.
    pub fn width(&self) -> usize {
        self.bias.len()
    }

    fn input_width(&self) -> usize {
        self.inputs.next_multiple_of(SIMD_BLOCK)
    }

    /// Replaces `output`.
    #[inline(always)]
    pub fn forward(&self, input: &[f32], output: &mut [f32]) {
        self.write_bias(output);
        self.add_product(input, output);
    }

    /// Sets each row of `output` to the bias.
    #[inline(always)]
    pub fn write_bias(&self, output: &mut [f32]) {
        for row in output.chunks_exact_mut(self.width()) {
            for (to, from) in row.as_chunks_mut::<SIMD_BLOCK>().0.iter_mut().zip(self.bias.as_chunks().0) {
                *to = *from;
            }
        }
    }

    /// Adds the product, without the bias, to `output`.
    pub fn add_product(&self, input: &[f32], output: &mut [f32]) {
        self.kernel.multiply(Product {
            left: input,
            strides: [self.input_width(), 1],
            right: &self.transposed,
            result: output,
            width: self.width(),
            add: true,
        });
    }

    /// Like [`add_product`](Self::add_product), with the same results, but a row at a time and skipping the inputs
    /// that are zero. That is faster for very few rows. `entries` is working memory.
    pub fn add_sparse_product(&self, input: &[f32], output: &mut [f32], entries: &mut Vec<Entry>) {
        entries.resize(entries.len().max(self.inputs), (0, 0.0));
        for (input, vector) in
            input.chunks_exact(self.input_width()).zip(output.chunks_exact_mut(self.width()))
        {
            // Without a branch, which would be mispredicted half of the time.
            let mut count = 0;
            for (index, &number) in input[..self.inputs].iter().enumerate() {
                entries[count] = (index, number);
                count += usize::from(number != 0.0);
            }
            let entries = &entries[..count];
            self.kernel.multiply_rows(RowProduct::Gather { matrix: &self.transposed, entries, vector });
        }
    }

    /// Adds to the gradients of the weight and the bias, and replaces that of the input. The rows' shares of the
    /// weight's gradient are summed apart, before they join the larger running sum.
    pub fn backward(
        &self,
        input: &[f32],
        from_output: &[f32],
        [weight, bias]: [&mut [f32]; 2],
        to_input: &mut [f32],
    ) {
        let width = self.input_width();
        let mut padded = vec![0.0; self.outputs * width];
        self.add_gradients(input, from_output, [&mut padded, bias]);
        for (to, from) in weight.chunks_exact_mut(self.inputs).zip(padded.chunks_exact(width)) {
            add(to, from);
        }
        self.input_gradient(from_output, to_input, false);
    }

    /// Adds to the gradients of the weight, `[outputs, padded inputs]`, and of the bias.
    #[inline(always)]
    pub fn add_gradients(&self, input: &[f32], from_output: &[f32], [weight, bias]: [&mut [f32]; 2]) {
        self.kernel.multiply(Product {
            left: from_output,
            strides: [1, self.width()],
            right: input,
            result: weight,
            width: self.input_width(),
            add: true,
        });
        for row in from_output.chunks_exact(self.width()) {
            add(bias, row);
        }
    }

    /// Replaces the gradient of the input, or adds to it.
    pub fn input_gradient(&self, from_output: &[f32], to_input: &mut [f32], add: bool) {
        self.kernel.multiply(Product {
            left: from_output,
            strides: [self.width(), 1],
            right: &self.weight,
            result: to_input,
            width: self.input_width(),
            add,
        });
    }
}
