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

/// A dense layer, in some precision.
pub(super) trait Linear: Send {
    /// Replaces the weight, `[outputs, inputs]`, and the bias.
    fn set(&mut self, parameters: [&[f32]; 2]);

    /// The length of a row of its output, which is padded to whole SIMD blocks.
    fn width(&self) -> usize;

    /// Replaces `output`, for at most [`POSITIONS_AT_ONCE`] rows of `input`.
    fn apply(&self, input: &[f32], output: &mut [f32], scratch: &mut Scratch);
}

impl Linear for Dense {
    fn set(&mut self, parameters: [&[f32]; 2]) {
        self.set(parameters);
    }

    fn width(&self) -> usize {
        self.width()
    }

    #[inline(always)]
    fn apply(&self, input: &[f32], output: &mut [f32], scratch: &mut Scratch) {
        self.write_bias(output);
        if output.len() < LEAST_DENSE_POSITIONS * self.width() {
            self.add_sparse_product(input, output, &mut scratch.entries);
        } else {
            self.add_product(input, output);
        }
    }
}

/// Working memory.
pub(super) struct Scratch {
    /// A sparse vector.
    pub entries: Vec<Entry>,
    /// A layer's input in int16: `[positions, channels / 2]`.
    pub pairs: Buffer,
}

/// The layers that play needs, in the layouts that the kernels read.
pub(super) struct Network<L> {
    pub kernel: FloatKernel,
    pub shape: Shape,
    pub layout: Layout,
    pub stem: VectorStem,
    stem_bias: Vec<f32>,
    pub blocks: Vec<[L; 2]>,
    pub hidden: L,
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
    /// `[positions, padded value_logits]`.
    pub values: Buffer,
    pub scratch: Scratch,
}

impl<L: Linear> Network<L> {
    /// A network without weights. `linear` makes a dense layer with so many inputs and outputs.
    pub fn new(shape: Shape, kernel: FloatKernel, linear: impl Fn(usize, usize) -> L) -> Self {
        assert_eq!(shape.architecture, Architecture::Mlp);
        let Shape { geometry, blocks, channels, value_units, .. } = shape;
        Self {
            kernel,
            shape,
            layout: shape.layout(),
            stem: VectorStem::new(shape, kernel),
            stem_bias: vec![0.0; channels],
            blocks: (0..blocks).map(|_| [(); 2].map(|()| linear(channels, channels))).collect(),
            hidden: linear(channels, value_units),
            value: Dense::zeros(kernel, value_units, geometry.value_logits()),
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

    pub fn activations(&self) -> Activations {
        let Shape { blocks, channels, .. } = self.shape;
        Activations {
            trunks: (0..=blocks).map(|_| rows(channels)).collect(),
            branches: (0..blocks).map(|_| rows(channels)).collect(),
            units: rows(self.hidden.width()),
            values: rows(self.value.width()),
            scratch: Scratch { entries: Vec::new(), pairs: rows(channels / 2) },
        }
    }

    /// Runs the tower and the value head on at most [`POSITIONS_AT_ONCE`] positions.
    #[inline(always)]
    pub fn forward(&self, batch: &Batch, positions: Range<usize>, activations: &mut Activations) {
        let Activations { trunks, branches, units, values, scratch } = activations;
        let count = positions.len();
        let channels = self.shape.channels;
        let filled = count * channels;
        for (index, row) in positions.zip(trunks[0].chunks_exact_mut(channels)) {
            row.copy_from_slice(&self.stem_bias);
            self.stem.add_product(batch.get(index), row, &mut scratch.entries);
        }
        relu(&mut trunks[0][..filled]);

        for (index, ([first, second], branch)) in self.blocks.iter().zip(branches).enumerate() {
            let [input, output] = trunks.get_disjoint_mut([index, index + 1]).expect("a block has two ends");
            let input = &input[..filled];
            let branch = &mut branch[..filled];
            let output = &mut output[..filled];
            first.apply(input, branch, scratch);
            relu(branch);
            second.apply(branch, output, scratch);
            add(output, input);
            relu(output);
        }

        let units = &mut units[..count * self.hidden.width()];
        self.hidden.apply(&trunks[self.blocks.len()][..filled], units, scratch);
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

/// Room for a row of this width for each of the positions that go through together.
pub(super) fn rows(width: usize) -> Buffer {
    Buffer::zeros(POSITIONS_AT_ONCE * width)
}

/// A NaN stays, so that it is noticed.
#[inline(always)]
fn relu(numbers: &mut [f32]) {
    for number in numbers {
        *number = if *number < 0.0 { 0.0 } else { *number };
    }
}
