//! The MLP's outputs in training, and the gradient that follows from their derivatives.

use std::ops::Range;

use spar_encoding::Batch;

use super::network::{Activations, Network, POSITIONS_AT_ONCE, Scratch, rows};
use crate::{
    FloatKernel, Head, HeadOutputs, Layer, PerHead, Shape,
    backends::{
        SIMD_BLOCK,
        backprop::{Differentiable, Loss, Passes},
        float::{add, buffer::Buffer, dense::Dense, rows::RowProduct},
    },
};

/// The weights in the layouts that the kernels read. All threads share them.
pub(crate) struct MlpGradient {
    network: Network<Dense>,
    /// The auxiliary heads that are trained, with their layers. Each reads the trunk.
    auxiliary: Vec<(Head, Dense)>,
}

/// One thread's memory.
pub(crate) struct Shard {
    activations: Activations,
    /// The auxiliary heads' outputs, and then their derivatives.
    auxiliary: Vec<Buffer>,
    outputs: HeadOutputs,
    trunk_gradient: Buffer,
    branch_gradient: Buffer,
    units_gradient: Buffer,
}

impl MlpGradient {
    /// It leaves out the auxiliary heads that are not trained.
    pub fn new(shape: Shape, kernel: FloatKernel, is_trained: PerHead<bool>) -> Self {
        let auxiliary = Head::ALL
            .into_iter()
            .filter(|&head| !head.is_used_in_play() && shape.computes(head, is_trained[head]))
            .map(|head| (head, Dense::zeros(kernel, shape.channels, head.width(shape.geometry))));
        let network = Network::new(shape, kernel, |inputs, outputs| Dense::zeros(kernel, inputs, outputs));
        Self { network, auxiliary: auxiliary.collect() }
    }

    /// Calls `loss` with each position's outputs. The derivatives replace the outputs in `shard`, except that the
    /// policy's, being sparse, go straight into `gradient` and into the trunk's.
    #[inline(always)]
    fn differentiate_outputs(
        &self,
        shard: &mut Shard,
        batch: &Batch,
        positions: Range<usize>,
        mut gradient: Option<&mut [f32]>,
        loss: &mut Loss<'_>,
    ) {
        let Network { kernel, shape, layout, .. } = &self.network;
        let channels = shape.channels;
        let Activations { trunks, values, scratch: Scratch { entries, .. }, .. } = &mut shard.activations;
        let trunks = &trunks[shape.blocks][..positions.len() * channels];
        for ((_, layer), output) in self.auxiliary.iter().zip(&mut shard.auxiliary) {
            layer.forward(trunks, &mut output[..positions.len() * layer.width()]);
        }
        shard.trunk_gradient[..trunks.len()].fill(0.0);

        let [policy_weight, policy_bias] = layout.of(Layer::Head(Head::Policy));
        let outputs = &mut shard.outputs;
        for (row, (index, trunk)) in positions.zip(trunks.chunks_exact(channels)).enumerate() {
            let mut swap_dense_heads = |outputs: &mut HeadOutputs| {
                swap_with_row(&mut outputs[Head::Value], values, row);
                for ((head, _), rows) in self.auxiliary.iter().zip(&mut shard.auxiliary) {
                    swap_with_row(&mut outputs[*head], rows, row);
                }
            };
            self.network.legal_logits(trunk, batch.get(index).legal, entries);
            outputs[Head::Policy].clear();
            outputs[Head::Policy].extend(entries.iter().map(|&(_, logit)| logit));
            swap_dense_heads(outputs);
            loss(index, outputs);
            swap_dense_heads(outputs);

            let Some(gradient) = &mut gradient else { continue };
            for ((action, number), &derivative) in entries.iter_mut().zip(&outputs[Head::Policy]) {
                *number = derivative;
                gradient[policy_bias.start + *action] += derivative;
            }
            let matrix = &mut gradient[policy_weight.clone()];
            kernel.multiply_rows(RowProduct::Scatter { matrix, entries, vector: trunk });
            let vector = &mut shard.trunk_gradient[row * channels..][..channels];
            kernel.multiply_rows(RowProduct::Gather { matrix: &self.network.policy, entries, vector });
        }
    }

    #[inline(always)]
    fn backward(&self, shard: &mut Shard, batch: &Batch, positions: Range<usize>, gradient: &mut [f32]) {
        let Network { shape, stem, blocks, hidden, value, .. } = &self.network;
        let Activations { trunks, branches, units, values, scratch: Scratch { entries, .. } } =
            &mut shard.activations;
        let count = positions.len();
        let filled = count * shape.channels;
        let to_trunk = &mut shard.trunk_gradient[..filled];

        let trunk = &trunks[shape.blocks][..filled];
        for ((head, layer), derivatives) in self.auxiliary.iter().zip(&shard.auxiliary) {
            let from_output = &derivatives[..count * layer.width()];
            layer.add_gradients(trunk, from_output, self.parts(gradient, Layer::Head(*head)));
            layer.input_gradient(from_output, to_trunk, true);
        }
        let units = &units[..count * hidden.width()];
        let to_units = &mut shard.units_gradient[..units.len()];
        let from_values = &values[..count * value.width()];
        value.backward(units, from_values, self.parts(gradient, Layer::Head(Head::Value)), to_units);
        relu_backward(units, to_units);
        hidden.add_gradients(trunk, to_units, self.parts(gradient, Layer::Hidden));
        hidden.input_gradient(to_units, to_trunk, true);

        let to_branch = &mut shard.branch_gradient[..filled];
        for (index, [first, second]) in blocks.iter().enumerate().rev() {
            let branch = &branches[index][..filled];
            relu_backward(&trunks[index + 1], to_trunk);
            second.add_gradients(branch, to_trunk, self.parts(gradient, Layer::DenseOut(index)));
            second.input_gradient(to_trunk, to_branch, false);
            relu_backward(branch, to_branch);
            first.add_gradients(
                &trunks[index][..filled],
                to_branch,
                self.parts(gradient, Layer::DenseIn(index)),
            );
            // What is already in `to_trunk` is the share that took the skip connection.
            first.input_gradient(to_branch, to_trunk, true);
        }

        relu_backward(&trunks[0], to_trunk);
        let [weight, bias] = self.parts(gradient, Layer::VectorStem);
        for (index, from_output) in positions.zip(to_trunk.chunks_exact(shape.channels)) {
            stem.backward(batch.get(index), from_output, weight, entries);
            add(bias, from_output);
        }
    }

    /// The gradients of a layer's weight and of its bias.
    fn parts<'a>(&self, gradient: &'a mut [f32], layer: Layer) -> [&'a mut [f32]; 2] {
        gradient.get_disjoint_mut(self.network.layout.of(layer)).expect("parameters do not overlap")
    }
}

impl Differentiable for MlpGradient {
    type Shard = Shard;

    const POSITIONS_AT_ONCE: usize = POSITIONS_AT_ONCE;
    const SHARE_UNIT: usize = 2 * POSITIONS_AT_ONCE;

    fn shard(&self) -> Shard {
        let network = &self.network;
        let geometry = network.shape.geometry;
        let mut outputs = HeadOutputs::default();
        for head in self.auxiliary.iter().map(|&(head, _)| head).chain([Head::Value]) {
            outputs[head] = vec![0.0; head.width(geometry)];
        }
        Shard {
            activations: network.activations(),
            auxiliary: self.auxiliary.iter().map(|(_, layer)| rows(layer.width())).collect(),
            outputs,
            trunk_gradient: rows(network.shape.channels),
            branch_gradient: rows(network.shape.channels),
            units_gradient: rows(network.hidden.width()),
        }
    }

    fn set(&mut self, weights: &[f32], _: Passes) {
        self.network.set(weights);
        for (head, layer) in &mut self.auxiliary {
            layer.set(self.network.layout.of(Layer::Head(*head)).map(|range| &weights[range]));
        }
    }

    fn run(
        &self,
        shard: &mut Shard,
        batch: &Batch,
        positions: Range<usize>,
        mut gradient: Option<&mut [f32]>,
        loss: &mut Loss<'_>,
    ) {
        self.network.kernel.vectorized(
            #[inline(always)]
            || {
                self.network.forward(batch, positions.clone(), &mut shard.activations);
                self.differentiate_outputs(shard, batch, positions.clone(), gradient.as_deref_mut(), loss);
                if let Some(gradient) = gradient {
                    self.backward(shard, batch, positions, gradient);
                }
            },
        );
    }

    fn finish(&self, _: &mut Shard, _: &mut [f32]) {}
}

/// Swaps a head's output with its place in `rows`, which are padded to whole SIMD blocks.
#[inline(always)]
fn swap_with_row(output: &mut [f32], rows: &mut [f32], row: usize) {
    let width = output.len();
    output.swap_with_slice(&mut rows[row * width.next_multiple_of(SIMD_BLOCK)..][..width]);
}

/// Clears the gradient wherever ReLU's output is zero.
#[inline(always)]
fn relu_backward(outputs: &[f32], gradient: &mut [f32]) {
    for (gradient, &output) in gradient.iter_mut().zip(outputs) {
        *gradient = if output <= 0.0 { 0.0 } else { *gradient };
    }
}
