//! All heads in training: forward from the trunk to their outputs, and backward to the trunk.

use std::ops::Range;

use super::{layers, tower::Tower};
use crate::{
    FloatKernel, Head, HeadOutputs, Layer, Shape,
    backends::{
        SIMD_BLOCK,
        float::{add, buffer::Buffer, dense::Dense},
    },
    network::layout::Layout,
};

/// Several heads' layers that read the same input, stacked into one matrix.
struct StackedLayers {
    dense: Dense,
    /// Where the layers' weights lie in the flat vector, and where their biases do.
    ranges: [Vec<Range<usize>>; 2],
}

impl StackedLayers {
    fn new(shape: Shape, kernel: FloatKernel, inputs: usize, heads: impl Iterator<Item = Head>) -> Self {
        let layout = shape.layout();
        let (weight_ranges, bias_ranges): (Vec<_>, Vec<_>) =
            heads.map(|head| <(_, _)>::from(layout.of(Layer::Head(head)))).unzip();
        let dense = Dense::zeros(kernel, inputs, bias_ranges.iter().map(Range::len).sum());
        Self { dense, ranges: [weight_ranges, bias_ranges] }
    }

    fn set(&mut self, weights: &[f32]) {
        let [weight, bias] = self.ranges.each_ref().map(|ranges| gather(weights, ranges));
        self.dense.set([&weight, &bias]);
    }
}

fn gather(flat: &[f32], ranges: &[Range<usize>]) -> Vec<f32> {
    ranges.iter().flat_map(|range| &flat[range.clone()]).copied().collect()
}

/// Cuts what [`gather`] would return into its pieces, and hands `store` each with its place in `flat`.
fn scatter(flat: &mut [f32], ranges: &[Range<usize>], mut stacked: &[f32], store: fn(&mut [f32], &[f32])) {
    for range in ranges {
        let (own, rest) = stacked.split_at(range.len());
        store(&mut flat[range.clone()], own);
        stacked = rest;
    }
}

/// The heads' weights. [`Head`] describes the two products.
pub(super) struct TrainingHeads {
    shape: Shape,
    square_product: StackedLayers,
    hidden: Dense,
    pooled_product: StackedLayers,
}

/// One thread's memory. In the backward pass, `by_square` and `pooled` hold their own gradients.
pub(super) struct HeadBuffers {
    /// The square product: `[boards, squares + 1, padded columns]`.
    by_square: Buffer,
    /// `[boards, channels]`
    means: Buffer,
    /// `[boards, padded value_units]`
    units: Buffer,
    /// The pooled product: `[boards, padded columns]`.
    pooled: Buffer,
    outputs: HeadOutputs,
}

impl HeadBuffers {
    pub fn new(Shape { geometry, channels, value_units, .. }: Shape, boards: usize) -> Self {
        let rows = |rows: usize, width: usize| Buffer::zeros(rows * width.next_multiple_of(SIMD_BLOCK));
        let columns = |head: Head| head.layer_outputs(geometry);
        Self {
            by_square: rows(boards * (geometry.squares() + 1), Head::of_square_product().map(columns).sum()),
            means: rows(boards, channels),
            units: rows(boards, value_units),
            pooled: rows(boards, Head::of_pooled_product().map(columns).sum()),
            outputs: Head::ALL.map(|head| vec![0.0; head.width(geometry)]),
        }
    }
}

impl TrainingHeads {
    /// Heads without weights.
    pub fn new(shape: Shape, kernel: FloatKernel) -> Self {
        Self {
            shape,
            square_product: StackedLayers::new(shape, kernel, shape.channels, Head::of_square_product()),
            hidden: Dense::zeros(kernel, shape.channels, shape.value_units),
            pooled_product: StackedLayers::new(shape, kernel, shape.value_units, Head::of_pooled_product()),
        }
    }

    /// Takes a flat vector of weights.
    pub fn set(&mut self, layout: &Layout, weights: &[f32]) {
        self.square_product.set(weights);
        self.hidden.set(layout.of(Layer::Hidden).map(|range| &weights[range]));
        self.pooled_product.set(weights);
    }

    /// Calls `loss` with each board's outputs, and keeps the derivatives that it leaves in their place.
    pub fn forward(
        &self,
        tower: &Tower,
        trunk: &[f32],
        buffers: &mut HeadBuffers,
        mut loss: impl FnMut(usize, &mut HeadOutputs),
    ) {
        let boards = trunk.len() / tower.board();
        let square_width = self.square_product.dense.width();
        let pooled_width = self.pooled_product.dense.width();
        let by_square = &mut buffers.by_square[..trunk.len() / self.shape.channels * square_width];
        let units = &mut buffers.units[..boards * self.hidden.width()];
        let pooled = &mut buffers.pooled[..boards * pooled_width];

        self.square_product.dense.forward(trunk, by_square);
        self.hidden.forward(tower.global_pool(trunk, &mut buffers.means), units);
        for unit in units.iter_mut().filter(|unit| **unit < 0.0) {
            *unit = 0.0;
        }
        self.pooled_product.dense.forward(units, pooled);

        let rows =
            by_square.chunks_exact_mut(by_square.len() / boards).zip(pooled.chunks_exact_mut(pooled_width));
        for (index, (by_square, pooled)) in rows.enumerate() {
            self.swap(&mut buffers.outputs, by_square, pooled);
            loss(index, &mut buffers.outputs);
            self.swap(&mut buffers.outputs, by_square, pooled);
            // The board's spare row is no square, and must add nothing to the gradients.
            by_square[self.shape.geometry.squares() * square_width..].fill(0.0);
        }
    }

    /// Swaps the outputs with one board's rows of the two products.
    fn swap(&self, outputs: &mut HeadOutputs, by_square: &mut [f32], pooled: &mut [f32]) {
        let geometry = self.shape.geometry;
        let square_width = self.square_product.dense.width();
        for head in Head::ALL {
            let columns = head.square_columns(geometry);
            let (planes, rest) = outputs[head].split_at_mut(columns.len() * geometry.squares());
            for (column, plane) in columns.zip(planes.chunks_mut(geometry.squares())) {
                for (a, b) in plane.iter_mut().zip(by_square[column..].iter_mut().step_by(square_width)) {
                    std::mem::swap(a, b);
                }
            }
            rest.swap_with_slice(&mut pooled[head.pooled_columns(geometry)]);
        }
    }

    /// Adds to the heads' part of the flat `gradient`, and replaces `to_trunk`.
    pub fn backward(
        &self,
        layout: &Layout,
        trunk: &[f32],
        buffers: &HeadBuffers,
        gradient: &mut [f32],
        to_trunk: &mut [f32],
    ) {
        let Shape { geometry, channels, .. } = self.shape;
        let rows = trunk.len() / channels;
        let boards = rows / (geometry.squares() + 1);

        // This product has many rows, so they are summed apart before they join the larger running sum.
        let StackedLayers { dense, ranges } = &self.square_product;
        let mut sums = ranges.each_ref().map(|ranges| vec![0.0; ranges.iter().map(Range::len).sum()]);
        let from_output = &buffers.by_square[..rows * dense.width()];
        dense.backward(trunk, from_output, sums.each_mut().map(Vec::as_mut_slice), to_trunk);
        for (ranges, sums) in ranges.iter().zip(&sums) {
            scatter(gradient, ranges, sums, add);
        }

        let StackedLayers { dense, ranges } = &self.pooled_product;
        let units = &buffers.units[..boards * self.hidden.width()];
        let mut to_units = vec![0.0; units.len()];
        let mut sums = ranges.each_ref().map(|ranges| gather(gradient, ranges));
        let from_output = &buffers.pooled[..boards * dense.width()];
        dense.backward(units, from_output, sums.each_mut().map(Vec::as_mut_slice), &mut to_units);
        for (ranges, sums) in ranges.iter().zip(&sums) {
            scatter(gradient, ranges, sums, <[f32]>::copy_from_slice);
        }

        for (to_unit, &unit) in to_units.iter_mut().zip(units) {
            *to_unit = if unit <= 0.0 { 0.0 } else { *to_unit };
        }
        let means = &buffers.means[..boards * channels];
        let mut to_means = vec![0.0; means.len()];
        let hidden_gradients =
            gradient.get_disjoint_mut(layout.of(Layer::Hidden)).expect("parameters do not overlap");
        self.hidden.backward(means, &to_units, hidden_gradients, &mut to_means);
        layers::global_pool_backward(self.shape, &to_means, to_trunk);
    }
}
