//! The ResNet's outputs in training, and the gradient that follows from their derivatives.

use std::{mem, ops::Range};

use spar_encoding::{Batch, bits};

use super::{
    conv::Backward,
    layers::{self, Filters},
    tower::{Scratch, Tower},
    training_heads::{HeadBuffers, TrainingHeads},
};
use crate::{
    FloatKernel, Head, HeadOutputs, Layer, Shape,
    backends::{
        backprop::{Differentiable, Loss, Passes},
        float::{add, buffer::Buffer},
    },
    network::layout::Layout,
};

/// This many positions go forward and back together. Fewer would read the filters more often, and more would push
/// their activations out of the cache.
const POSITIONS_AT_ONCE: usize = 16;

/// The weights in the layouts that the kernels read. All threads share them.
pub(crate) struct WinogradGradient {
    tower: Tower,
    heads: TrainingHeads,
    /// Each block's filters, with inputs and outputs swapped.
    swapped: Vec<[Filters; 2]>,
    layout: Layout,
}

/// One thread's memory.
pub(crate) struct Shard {
    scratch: Scratch,
    /// The outputs of the stem and of each block.
    trunks: Vec<Buffer>,
    /// The output of each block's first convolution.
    branches: Vec<Buffer>,
    trunk_gradient: Buffer,
    branch_gradient: Buffer,
    heads: HeadBuffers,
    legal_logits: Vec<f32>,
    stem_gradient: Filters,
    filter_gradients: Vec<[Filters; 2]>,
}

impl WinogradGradient {
    pub fn new(shape: Shape, kernel: FloatKernel) -> Self {
        Self {
            tower: Tower::new(shape, kernel),
            heads: TrainingHeads::new(shape, kernel),
            swapped: for_each_block(shape, || Filters::unset(shape, shape.channels, kernel)),
            layout: shape.layout(),
        }
    }
}

impl Differentiable for WinogradGradient {
    type Shard = Shard;

    const POSITIONS_AT_ONCE: usize = POSITIONS_AT_ONCE;
    const SHARE_UNIT: usize = POSITIONS_AT_ONCE;

    fn shard(&self) -> Shard {
        Shard::new(&self.tower)
    }

    fn set(&mut self, weights: &[f32], passes: Passes) {
        self.heads.set(&self.layout, weights);
        self.tower.set(weights);
        if passes == Passes::Forward {
            return;
        }
        for (block, pair) in self.swapped.iter_mut().enumerate() {
            for (filters, layer) in pair.iter_mut().zip([Layer::BlockIn(block), Layer::BlockOut(block)]) {
                let [weight, _] = self.layout.of(layer);
                filters.set(self.tower.kernel, &weights[weight], true);
            }
        }
    }

    fn run(
        &self,
        shard: &mut Shard,
        batch: &Batch,
        positions: Range<usize>,
        gradient: Option<&mut [f32]>,
        loss: &mut Loss<'_>,
    ) {
        let filled = shard.forward(&self.tower, batch, positions.clone());
        let trunk = &shard.trunks[self.tower.blocks.len()][..filled];
        self.heads.forward(&self.tower, trunk, &mut shard.heads, |row, outputs| {
            let index = positions.start + row;
            with_legal_logits(outputs, &mut shard.legal_logits, batch.get(index).legal, |outputs| {
                loss(index, outputs)
            });
        });
        if let Some(gradient) = gradient {
            let to_trunk = &mut shard.trunk_gradient[..filled];
            self.heads.backward(&self.layout, trunk, &shard.heads, gradient, to_trunk);
            shard.backward(self, batch, positions, gradient);
        }
    }

    /// Transforms the filters' gradients back from Winograd's points, and adds them to the flat gradient.
    fn finish(&self, shard: &mut Shard, gradient: &mut [f32]) {
        let blocks = shard.filter_gradients.iter_mut().enumerate();
        let pairs = blocks
            .flat_map(|(block, pair)| pair.iter_mut().zip([Layer::BlockIn(block), Layer::BlockOut(block)]));
        for (filters, layer) in pairs.chain([(&mut shard.stem_gradient, Layer::Stem)]) {
            let [weight, _] = self.layout.of(layer);
            filters.drain_into(self.tower.kernel, &mut gradient[weight]);
        }
    }
}

/// Calls `loss` with only the legal actions in the policy, and gives the others a derivative of zero.
fn with_legal_logits(
    outputs: &mut HeadOutputs,
    spare: &mut Vec<f32>,
    legal: &[u64],
    loss: impl FnOnce(&mut HeadOutputs),
) {
    spare.clear();
    spare.extend(bits::of(legal).map(|action| outputs[Head::Policy][action]));
    mem::swap(&mut outputs[Head::Policy], spare);
    loss(outputs);
    mem::swap(&mut outputs[Head::Policy], spare);
    outputs[Head::Policy].fill(0.0);
    for (action, &derivative) in bits::of(legal).zip(spare.iter()) {
        outputs[Head::Policy][action] = derivative;
    }
}

fn for_each_block(shape: Shape, filters: impl Fn() -> Filters) -> Vec<[Filters; 2]> {
    (0..shape.blocks).map(|_| [filters(), filters()]).collect()
}

impl Shard {
    fn new(tower: &Tower) -> Self {
        let shape = tower.shape;
        let boards = || Buffer::zeros(POSITIONS_AT_ONCE * tower.board());
        Self {
            scratch: tower.scratch(),
            trunks: (0..=shape.blocks).map(|_| boards()).collect(),
            branches: (0..shape.blocks).map(|_| boards()).collect(),
            trunk_gradient: boards(),
            branch_gradient: Buffer::zeros(tower.boards_at_once() * tower.board()),
            heads: HeadBuffers::new(shape, POSITIONS_AT_ONCE),
            legal_logits: Vec::new(),
            stem_gradient: Filters::gradient(shape, shape.board_inputs()),
            filter_gradients: for_each_block(shape, || Filters::gradient(shape, shape.channels)),
        }
    }

    /// The positions that go through a layer together, and where their boards lie.
    fn groups(
        tower: &Tower,
        positions: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, Range<usize>)> + use<> {
        let group_size = tower.boards_at_once();
        let board = tower.board();
        positions.clone().step_by(group_size).map(move |first| {
            let end = positions.end.min(first + group_size);
            (first..end, (first - positions.start) * board..(end - positions.start) * board)
        })
    }

    /// Returns the floats that it filled in each trunk.
    fn forward(&mut self, tower: &Tower, batch: &Batch, positions: Range<usize>) -> usize {
        for (group, boards) in Self::groups(tower, positions.clone()) {
            tower.stem(group.map(|index| batch.get(index)), &mut self.trunks[0][boards], &mut self.scratch);
        }
        for (index, (block, branch)) in tower.blocks.iter().zip(&mut self.branches).enumerate() {
            let [input, output] =
                self.trunks.get_disjoint_mut([index, index + 1]).expect("a block has two ends");
            for (_, boards) in Self::groups(tower, positions.clone()) {
                let trunk = &mut output[boards.clone()];
                trunk.copy_from_slice(&input[boards.clone()]);
                tower.block(block, trunk, &mut branch[boards], &mut self.scratch);
            }
        }
        positions.len() * tower.board()
    }

    fn backward(
        &mut self,
        WinogradGradient { tower, swapped, layout, .. }: &WinogradGradient,
        batch: &Batch,
        positions: Range<usize>,
        gradient: &mut [f32],
    ) {
        let tiling = &tower.tiling;
        let outputs = tower.shape.channels;
        let kernel = tower.kernel;
        let Scratch { points, planes, means, biases, entries } = &mut self.scratch;
        let add_rows = |gradient: &mut [f32], range: Range<usize>, rows: &[f32], stride: usize| {
            for row in rows.chunks_exact(stride) {
                add(&mut gradient[range.clone()], row);
            }
        };
        let mut to_means = vec![0.0; means.len()];
        for (index, block) in tower.blocks.iter().enumerate().rev() {
            let [_, first_bias] = layout.of(Layer::BlockIn(index));
            let [_, second_bias] = layout.of(Layer::BlockOut(index));
            let [pool, _] = layout.of(Layer::Pool(index));
            for (group, boards) in Self::groups(tower, positions.clone()) {
                let input = &self.trunks[index][boards.clone()];
                let branch = &self.branches[index][boards.clone()];
                let to_trunk = &mut self.trunk_gradient[boards.clone()];
                let to_branch = &mut self.branch_gradient[..boards.len()];
                let biases = &mut biases[..group.len() * outputs];
                let [first, second] = &mut self.filter_gradients[index];
                to_branch.fill(0.0);
                kernel.backward(Backward {
                    tiling,
                    outputs,
                    input: branch,
                    output: &self.trunks[index + 1][boards],
                    output_gradient: to_trunk,
                    filter_gradient: &mut second.points,
                    bias_gradient: biases,
                    to_input: Some((&swapped[index][1].points, to_branch)),
                    scratch: points,
                });
                add_rows(gradient, second_bias.clone(), biases, outputs);
                // What is left in `to_trunk` is the share that took the skip connection.
                kernel.backward(Backward {
                    tiling,
                    outputs,
                    input,
                    output: branch,
                    output_gradient: to_branch,
                    filter_gradient: &mut first.points,
                    bias_gradient: biases,
                    to_input: Some((&swapped[index][0].points, to_trunk)),
                    scratch: points,
                });
                let gradients = gradient
                    .get_disjoint_mut([pool.clone(), first_bias.clone()])
                    .expect("parameters do not overlap");
                block.pool.backward(
                    tower.global_pool(input, means),
                    biases,
                    gradients,
                    &mut to_means[..biases.len()],
                );
                layers::global_pool_backward(tower.shape, &to_means, to_trunk);
            }
        }
        let [_, bias] = layout.of(Layer::Stem);
        let [embedding, _] = layout.of(Layer::PositionEmbedding);
        let [vector_stem, _] = layout.of(Layer::VectorStem);
        for (group, boards) in Self::groups(tower, positions) {
            let to_trunk = &mut self.trunk_gradient[boards.clone()];
            let biases = &mut biases[..group.len() * outputs];
            kernel.backward(Backward {
                tiling,
                outputs,
                input: tower.unpack(group.clone().map(|index| batch.get(index)), planes),
                output: &self.trunks[0][boards],
                output_gradient: to_trunk,
                filter_gradient: &mut self.stem_gradient.points,
                bias_gradient: biases,
                to_input: None,
                scratch: points,
            });
            add_rows(gradient, bias.clone(), biases, outputs);
            add_rows(gradient, embedding.clone(), to_trunk, tower.board());
            for (index, from_bias) in group.zip(biases.chunks_exact(outputs)) {
                tower.vector_stem.backward(
                    batch.get(index),
                    from_bias,
                    &mut gradient[vector_stem.clone()],
                    entries,
                );
            }
        }
    }
}
