//! The MLP's forward pass, which inference and training share.
//!
//! Its loops are inlined into [`FloatKernel::vectorized`], where the compiler vectorises them.

use std::ops::Range;

use spar_encoding::{Batch, bits};

use crate::{
    Architecture, FloatKernel, Head, Layer, Shape,
    backends::float::{
        add,
        buffer::Buffer,
        dense::Dense,
        rows::{Entry, RowProduct},
        vector_stem::VectorStem,
    },
    network::layout::Layout,
};

/// This many positions go through one layer before the next. More would push their activations out of the cache.
pub(super) const POSITIONS_AT_ONCE: usize = 64;

/// With fewer positions than this, the matrix product would mostly wait for its own sums.
const LEAST_DENSE_POSITIONS: usize = 4;

/// The layers that play needs, in the layouts that the kernels read.
pub(super) struct Network {
    pub kernel: FloatKernel,
    pub shape: Shape,
    pub layout: Layout,
    pub stem: VectorStem,
    stem_bias: Vec<f32>,
    pub blocks: Vec<[Dense; 2]>,
    pub hidden: Dense,
    pub value: Dense,
    /// `[actions, channels]`
    pub policy: Buffer,
    policy_bias: Vec<f32>,
}

/// Each layer's output, with a row for each of the positions that go through together.
pub(super) struct Activations {
    /// The outputs of the stem and of each block.
    pub trunks: Vec<Buffer>,
    /// The output of each block's first layer.
    pub branches: Vec<Buffer>,
    /// `[positions, padded value_units]`
    pub units: Buffer,
    /// Before tanh: `[positions, padded values]`.
    pub values: Buffer,
    /// Working memory for sparse vectors.
    pub entries: Vec<Entry>,
}

impl Network {
    /// A network without weights.
    pub fn new(shape: Shape, kernel: FloatKernel) -> Self {
        assert_eq!(shape.architecture, Architecture::Mlp);
        let Shape { geometry, blocks, channels, value_units, .. } = shape;
        Self {
            kernel,
            shape,
            layout: shape.layout(),
            stem: VectorStem::new(shape, kernel),
            stem_bias: vec![0.0; channels],
            blocks: (0..blocks).map(|_| [(); 2].map(|()| Dense::zeros(kernel, channels, channels))).collect(),
            hidden: Dense::zeros(kernel, channels, value_units),
            value: Dense::zeros(kernel, value_units, geometry.values()),
            policy: Buffer::zeros(geometry.actions() * channels),
            policy_bias: vec![0.0; geometry.actions()],
        }
    }

    /// Takes a flat vector of weights.
    pub fn set(&mut self, weights: &[f32]) {
        let layer = |layer| self.layout.of(layer).map(|range| &weights[range]);
        let [stem, stem_bias] = layer(Layer::VectorStem);
        self.stem.set(stem);
        self.stem_bias.copy_from_slice(stem_bias);
        for (index, [first, second]) in self.blocks.iter_mut().enumerate() {
            first.set(layer(Layer::DenseIn(index)));
            second.set(layer(Layer::DenseOut(index)));
        }
        self.hidden.set(layer(Layer::Hidden));
        self.value.set(layer(Layer::Head(Head::Value)));
        let [policy, policy_bias] = layer(Layer::Head(Head::Policy));
        self.policy.copy_from_slice(policy);
        self.policy_bias.copy_from_slice(policy_bias);
    }

    /// Room for a row of this width for each of the positions that go through together.
    pub fn rows(width: usize) -> Buffer {
        Buffer::zeros(POSITIONS_AT_ONCE * width)
    }

    pub fn activations(&self) -> Activations {
        let Shape { blocks, channels, .. } = self.shape;
        Activations {
            trunks: (0..=blocks).map(|_| Self::rows(channels)).collect(),
            branches: (0..blocks).map(|_| Self::rows(channels)).collect(),
            units: Self::rows(self.hidden.width()),
            values: Self::rows(self.value.width()),
            entries: Vec::new(),
        }
    }

    /// Runs the tower and the value head on at most [`POSITIONS_AT_ONCE`] positions.
    #[inline(always)]
    pub fn forward(&self, batch: &Batch, positions: Range<usize>, activations: &mut Activations) {
        let Activations { trunks, branches, units, values, entries } = activations;
        let count = positions.len();
        let channels = self.shape.channels;
        let filled = count * channels;
        for (index, row) in positions.zip(trunks[0].chunks_exact_mut(channels)) {
            row.copy_from_slice(&self.stem_bias);
            self.stem.add_product(batch.get(index), row, entries);
        }
        relu(&mut trunks[0][..filled]);

        for (index, ([first, second], branch)) in self.blocks.iter().zip(branches).enumerate() {
            let [input, output] = trunks.get_disjoint_mut([index, index + 1]).expect("a block has two ends");
            let input = &input[..filled];
            let branch = &mut branch[..filled];
            let output = &mut output[..filled];
            apply(first, input, branch, entries);
            relu(branch);
            apply(second, branch, output, entries);
            add(output, input);
            relu(output);
        }

        let units = &mut units[..count * self.hidden.width()];
        apply(&self.hidden, &trunks[self.blocks.len()][..filled], units, entries);
        relu(units);
        self.value.forward(units, &mut values[..count * self.value.width()]);
    }

    /// Replaces `logits` by each legal action with its logit, given a position's row of the last trunk.
    #[inline(always)]
    pub fn legal_logits(&self, trunk: &[f32], legal: &[u64], logits: &mut Vec<Entry>) {
        logits.clear();
        bits::of(legal).for_each(|action| logits.push((action, self.policy_bias[action])));
        self.kernel.multiply_rows(RowProduct::Dot { matrix: &self.policy, entries: logits, vector: trunk });
    }
}

/// Replaces `output` by a layer's, computed in the faster way for so many positions.
#[inline(always)]
fn apply(layer: &Dense, input: &[f32], output: &mut [f32], entries: &mut Vec<Entry>) {
    layer.write_bias(output);
    if output.len() < LEAST_DENSE_POSITIONS * layer.width() {
        layer.add_sparse_product(input, output, entries);
    } else {
        layer.add_product(input, output);
    }
}

/// A NaN stays, so that it is noticed.
#[inline(always)]
fn relu(numbers: &mut [f32]) {
    for number in numbers {
        *number = if *number < 0.0 { 0.0 } else { *number };
    }
}
