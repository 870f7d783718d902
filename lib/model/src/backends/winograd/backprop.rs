//! The gradient of a loss over a batch, on any number of threads.

use std::{num::NonZero, ops::Range, thread};

use spar_encoding::Batch;

use super::{
    FloatKernel,
    buffer::Buffer,
    conv::Backward,
    layers::{self, Filters},
    tower::{Scratch, Tower},
    training_heads::{HeadBuffers, HeadOutputs, TrainingHeads},
};
use crate::{Layer, Shape, network::layout::Layout};

/// This many positions go forward and back together. Fewer would read the filters more often, and more would push
/// their activations out of the cache.
const POSITIONS_AT_ONCE: usize = 16;

/// Computes a network's outputs and gradients in fp32. Equal inputs and threads give equal bits.
pub struct Backprop {
    network: SharedWeights,
    shards: Vec<Shard>,
}

/// How one pass over a batch is run.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    /// The most threads that it may use.
    pub threads: NonZero<usize>,
    /// Polled after every few positions. Once it returns true, the rest are left out of the gradient and the reports.
    pub gives_up: &'a (dyn Fn() -> bool + Sync),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Passes {
    Forward,
    ForwardAndBackward,
}

/// The weights in the layouts that the kernels read. All threads share them.
struct SharedWeights {
    tower: Tower,
    /// Each block's filters, with inputs and outputs swapped.
    swapped: Vec<[Filters; 2]>,
    layout: Layout,
}

/// One thread's memory.
struct Shard {
    scratch: Scratch,
    /// The outputs of the stem and of each block.
    trunks: Vec<Buffer>,
    /// The output of each block's first convolution.
    branches: Vec<Buffer>,
    trunk_gradient: Buffer,
    branch_gradient: Buffer,
    heads: HeadBuffers,
    stem_gradient: Filters,
    filter_gradients: Vec<[Filters; 2]>,
    /// `[weight_count]`
    gradient: Vec<f32>,
}

impl Backprop {
    /// Allocates the buffers for a shape.
    ///
    /// # Panics
    /// If its architecture has no fast path.
    pub fn new(shape: Shape, kernel: FloatKernel) -> Self {
        let network = SharedWeights {
            tower: Tower::new(shape, kernel),
            swapped: block_filters(shape),
            layout: shape.layout(),
        };
        Self { network, shards: Vec::new() }
    }

    /// Calls `loss` with the index and the outputs of each position of `batch`. It must replace each output by the
    /// loss's derivative, and may return a report. Returns the gradient, and the reports in order.
    ///
    /// # Panics
    /// If `weights` or `batch` do not fit the shape.
    pub fn gradient<T: Send>(
        &mut self,
        weights: &[f32],
        batch: &Batch,
        pass: Pass<'_>,
        loss: impl Fn(usize, &mut HeadOutputs) -> T + Sync,
    ) -> (&[f32], Vec<T>) {
        let reports = self.run(weights, batch, pass, Passes::ForwardAndBackward, &loss);
        (&self.shards[0].gradient, reports)
    }

    /// Like [`gradient`](Self::gradient), without the backward pass.
    pub fn reports<T: Send>(
        &mut self,
        weights: &[f32],
        batch: &Batch,
        pass: Pass<'_>,
        loss: impl Fn(usize, &mut HeadOutputs) -> T + Sync,
    ) -> Vec<T> {
        self.run(weights, batch, pass, Passes::Forward, &loss)
    }

    /// How many of the threads on offer a batch of this size is divided among.
    pub fn threads_used(batch_size: usize, offered: usize) -> usize {
        batch_size.div_ceil(Self::share(batch_size, offered)).max(1)
    }

    /// The positions that each thread takes.
    fn share(batch_size: usize, threads: usize) -> usize {
        batch_size.div_ceil(threads.max(1)).max(1).next_multiple_of(POSITIONS_AT_ONCE)
    }

    fn run<T: Send>(
        &mut self,
        weights: &[f32],
        batch: &Batch,
        pass: Pass<'_>,
        passes: Passes,
        loss: &(impl Fn(usize, &mut HeadOutputs) -> T + Sync),
    ) -> Vec<T> {
        self.network.set(weights, passes);
        let network = &self.network;
        let SharedWeights { tower, layout, .. } = network;
        assert_eq!(batch.geometry(), tower.shape.geometry);
        let heads = &TrainingHeads::new(tower, layout, weights);
        let share = Self::share(batch.len(), pass.threads.get());
        let threads = Self::threads_used(batch.len(), pass.threads.get());
        self.shards.resize_with(threads.max(self.shards.len()), || Shard::new(tower));
        let work = move |index: usize, shard: &mut Shard| {
            let end = batch.len().min((index + 1) * share);
            let mut reports = Vec::new();
            shard.gradient.fill(0.0);
            for first in (index * share..end).step_by(POSITIONS_AT_ONCE) {
                let positions = first..end.min(first + POSITIONS_AT_ONCE);
                let filled = shard.forward(tower, batch, positions.clone());
                let trunk = &shard.trunks[tower.blocks.len()][..filled];
                heads.forward(tower, trunk, &mut shard.heads, |index, outputs| {
                    reports.push(loss(first + index, outputs))
                });
                if passes == Passes::ForwardAndBackward {
                    let to_trunk = &mut shard.trunk_gradient[..filled];
                    heads.backward(layout, trunk, &shard.heads, &mut shard.gradient, to_trunk);
                    shard.backward(network, batch, positions);
                }
                if (pass.gives_up)() {
                    break;
                }
            }
            if passes == Passes::ForwardAndBackward {
                shard.drain_filters(network);
            }
            reports
        };
        let (first, others) = self.shards[..threads].split_first_mut().expect("there is a thread");
        let reports = thread::scope(|scope| {
            let workers: Vec<_> = (1..)
                .zip(&mut *others)
                .map(|(index, shard)| scope.spawn(move || work(index, shard)))
                .collect();
            let mut reports = work(0, first);
            for worker in workers {
                reports.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            reports
        });
        for shard in others {
            layers::add(&mut first.gradient, &shard.gradient);
        }
        reports
    }
}

impl SharedWeights {
    fn set(&mut self, weights: &[f32], passes: Passes) {
        assert_eq!(weights.len(), self.tower.shape.weight_count());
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
}

fn block_filters(Shape { blocks, channels, .. }: Shape) -> Vec<[Filters; 2]> {
    (0..blocks).map(|_| [(); 2].map(|()| Filters::zeros(channels, channels))).collect()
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
            stem_gradient: Filters::zeros(shape.geometry.planes + 1, shape.channels),
            filter_gradients: block_filters(shape),
            gradient: vec![0.0; shape.weight_count()],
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
        SharedWeights { tower, swapped, layout }: &SharedWeights,
        batch: &Batch,
        positions: Range<usize>,
    ) {
        let tiling = &tower.tiling;
        let outputs = tower.shape.channels;
        let kernel = tower.kernel;
        let Scratch { points, planes, means, biases } = &mut self.scratch;
        let add_rows = |gradient: &mut [f32], range: Range<usize>, rows: &[f32], stride: usize| {
            for row in rows.chunks_exact(stride) {
                layers::add(&mut gradient[range.clone()], row);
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
                add_rows(&mut self.gradient, second_bias.clone(), biases, outputs);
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
                let gradients = self
                    .gradient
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
        for (group, boards) in Self::groups(tower, positions) {
            let to_trunk = &mut self.trunk_gradient[boards.clone()];
            let biases = &mut biases[..group.len() * outputs];
            kernel.backward(Backward {
                tiling,
                outputs,
                input: tower.unpack(group.map(|index| batch.get(index)), planes),
                output: &self.trunks[0][boards],
                output_gradient: to_trunk,
                filter_gradient: &mut self.stem_gradient.points,
                bias_gradient: biases,
                to_input: None,
                scratch: points,
            });
            add_rows(&mut self.gradient, bias.clone(), biases, outputs);
            add_rows(&mut self.gradient, embedding.clone(), to_trunk, tower.board());
        }
    }

    /// Transforms the filters' gradients back from Winograd's points, and adds them to the flat gradient.
    fn drain_filters(&mut self, SharedWeights { tower, layout, .. }: &SharedWeights) {
        let blocks = self.filter_gradients.iter_mut().enumerate();
        let pairs = blocks
            .flat_map(|(block, pair)| pair.iter_mut().zip([Layer::BlockIn(block), Layer::BlockOut(block)]));
        for (filters, layer) in pairs.chain([(&mut self.stem_gradient, Layer::Stem)]) {
            let [weight, _] = layout.of(layer);
            filters.drain_into(tower.kernel, &mut self.gradient[weight]);
        }
    }
}
