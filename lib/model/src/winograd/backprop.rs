//! The gradient of a loss over a batch, on any number of threads.

use std::{num::NonZero, ops::Range, thread};

use spar_encoding::Batch;

use super::{
    FloatKernel,
    buffer::Buffer,
    conv::Backward,
    layers::{self, Filters},
    top::{Outputs, Top, TopPass},
    tower::{Scratch, Tower},
};
use crate::{Layer, Shape, shape::Layout};

/// This many positions go forward and back together. Fewer would read the filters more often, and more would push
/// their activations out of the cache.
const POSITIONS_AT_ONCE: usize = 16;

/// Computes a network's outputs and gradients in fp32. Equal inputs and threads give equal bits.
pub struct Backprop {
    network: Network,
    shards: Vec<Shard>,
}

/// How one pass over a batch is run.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    /// The most threads that it may use.
    pub threads: NonZero<usize>,
    /// Asked after every few positions. Once it says so, the rest are left out of the gradient and the reports.
    pub gives_up: &'a (dyn Fn() -> bool + Sync),
}

/// What the threads share.
struct Network {
    tower: Tower,
    /// Each block's filters, with inputs and outputs swapped.
    swapped: Vec<[Filters; 2]>,
    layout: Layout,
}

/// One thread's memory.
struct Shard {
    scratch: Scratch,
    /// The stem's output and each block's, and what lies within each block.
    trunks: Vec<Buffer>,
    branches: Vec<Buffer>,
    trunk_gradient: Buffer,
    branch_gradient: Buffer,
    top: TopPass,
    stem_gradient: Filters,
    filter_gradients: Vec<[Filters; 2]>,
    /// `[weight_count]`
    gradient: Vec<f32>,
}

impl Backprop {
    /// Sets memory aside for a shape.
    pub fn new(shape: Shape, kernel: FloatKernel) -> Self {
        let network = Network {
            tower: Tower::new(shape, kernel),
            swapped: block_filters(shape),
            layout: shape.layout(),
        };
        Self { network, shards: Vec::new() }
    }

    /// Shows `loss` the outputs for each position of `batch`, with its index. It replaces each output by the loss's
    /// derivative, and returns what it wants to report. Returns the gradient, and the reports in order.
    ///
    /// # Panics
    /// If `weights` or `batch` do not fit the shape.
    pub fn gradient<T: Send>(
        &mut self,
        weights: &[f32],
        batch: &Batch,
        pass: Pass<'_>,
        loss: impl Fn(usize, &mut Outputs) -> T + Sync,
    ) -> (&[f32], Vec<T>) {
        let reports = self.run(weights, batch, (pass, true), &loss);
        (&self.shards[0].gradient, reports)
    }

    /// Like [`gradient`](Self::gradient), without the way back.
    pub fn reports<T: Send>(
        &mut self,
        weights: &[f32],
        batch: &Batch,
        pass: Pass<'_>,
        loss: impl Fn(usize, &mut Outputs) -> T + Sync,
    ) -> Vec<T> {
        self.run(weights, batch, (pass, false), &loss)
    }

    /// How many of the threads on offer a batch of this size is divided among.
    pub fn threads_used(batch_size: usize, offered: usize) -> usize {
        batch_size.div_ceil(Self::share(batch_size, offered)).max(1)
    }

    fn share(batch_size: usize, threads: usize) -> usize {
        batch_size.div_ceil(threads.max(1)).max(1).next_multiple_of(POSITIONS_AT_ONCE)
    }

    fn run<T: Send>(
        &mut self,
        weights: &[f32],
        batch: &Batch,
        (pass, back): (Pass<'_>, bool),
        loss: &(impl Fn(usize, &mut Outputs) -> T + Sync),
    ) -> Vec<T> {
        let Network { tower, swapped, layout } = &mut self.network;
        assert_eq!((weights.len(), batch.geometry()), (tower.shape.weight_count(), tower.shape.geometry));
        tower.set(weights);
        for (block, pair) in swapped.iter_mut().enumerate().filter(|_| back) {
            for (filters, layer) in pair.iter_mut().zip([Layer::BlockIn(block), Layer::BlockOut(block)]) {
                let [weight, _] = layout.of(layer);
                filters.set(tower.kernel, &weights[weight], true);
            }
        }
        let (top, network) = (&Top::new(tower, layout, weights), &self.network);
        let share = Self::share(batch.len(), pass.threads.get());
        let threads = Self::threads_used(batch.len(), pass.threads.get());
        self.shards.resize_with(threads.max(self.shards.len()), || Shard::new(&network.tower));
        let work = move |index: usize, shard: &mut Shard| {
            let (end, mut reports) = (batch.len().min((index + 1) * share), Vec::new());
            shard.gradient.fill(0.0);
            for first in (index * share..end).step_by(POSITIONS_AT_ONCE) {
                let positions = first..end.min(first + POSITIONS_AT_ONCE);
                let trunk = shard.forward(&network.tower, batch, positions.clone());
                let trunk = &shard.trunks[network.tower.blocks.len()][..trunk];
                top.forward(&network.tower, trunk, &mut shard.top, |index, outputs| {
                    reports.push(loss(first + index, outputs))
                });
                if back {
                    let to_trunk = &mut shard.trunk_gradient[..trunk.len()];
                    top.backward(&network.layout, trunk, &mut shard.top, &mut shard.gradient, to_trunk);
                    shard.backward(network, batch, positions);
                }
                if (pass.gives_up)() {
                    break;
                }
            }
            if back {
                shard.drain_filters(network);
            }
            reports
        };
        let (first, others) = self.shards[..threads].split_first_mut().expect("there is a thread");
        let reports = thread::scope(|scope| {
            let helpers: Vec<_> = (1..)
                .zip(&mut *others)
                .map(|(index, shard)| scope.spawn(move || work(index, shard)))
                .collect();
            let mut reports = work(0, first);
            for helper in helpers {
                reports.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            reports
        });
        others.iter().for_each(|shard| layers::add(&mut first.gradient, &shard.gradient));
        reports
    }
}

fn block_filters(Shape { blocks, channels, .. }: Shape) -> Vec<[Filters; 2]> {
    (0..blocks).map(|_| [(); 2].map(|()| Filters::zeros(channels, channels))).collect()
}

impl Shard {
    fn new(tower: &Tower) -> Self {
        let (shape, boards) = (tower.shape, || Buffer::zeros(POSITIONS_AT_ONCE * tower.board()));
        Self {
            scratch: tower.scratch(),
            trunks: (0..=shape.blocks).map(|_| boards()).collect(),
            branches: (0..shape.blocks).map(|_| boards()).collect(),
            trunk_gradient: boards(),
            branch_gradient: Buffer::zeros(tower.boards_at_once() * tower.board()),
            top: TopPass::new(shape, POSITIONS_AT_ONCE),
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
        let (together, board) = (tower.boards_at_once(), tower.board());
        positions.clone().step_by(together).map(move |first| {
            let end = positions.end.min(first + together);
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
        Network { tower, swapped, layout }: &Network,
        batch: &Batch,
        positions: Range<usize>,
    ) {
        let (tiling, outputs, kernel) = (&tower.tiling, tower.shape.channels, tower.kernel);
        let Scratch { points, planes, means, biases } = &mut self.scratch;
        let add_rows = |gradient: &mut [f32], range: Range<usize>, rows: &[f32], stride: usize| {
            rows.chunks_exact(stride).for_each(|row| layers::add(&mut gradient[range.clone()], row));
        };
        let mut to_means = vec![0.0; means.len()];
        for (index, block) in tower.blocks.iter().enumerate().rev() {
            let ([_, first_bias], [_, second_bias]) =
                (layout.of(Layer::BlockIn(index)), layout.of(Layer::BlockOut(index)));
            let [pool, _] = layout.of(Layer::Pool(index));
            for (group, boards) in Self::groups(tower, positions.clone()) {
                let (input, branch) =
                    (&self.trunks[index][boards.clone()], &self.branches[index][boards.clone()]);
                let (to_trunk, to_branch) =
                    (&mut self.trunk_gradient[boards.clone()], &mut self.branch_gradient[..boards.len()]);
                let (biases, [first, second]) =
                    (&mut biases[..group.len() * outputs], &mut self.filter_gradients[index]);
                to_branch.fill(0.0);
                kernel.backward(Backward {
                    tiling,
                    outputs,
                    input: branch,
                    output: &self.trunks[index + 1][boards],
                    output_gradient: to_trunk,
                    filter_gradient: &mut second.points,
                    bias_gradient: biases,
                    onward: Some((&swapped[index][1].points, to_branch)),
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
                    onward: Some((&swapped[index][0].points, to_trunk)),
                    scratch: points,
                });
                let gradients = self
                    .gradient
                    .get_disjoint_mut([pool.clone(), first_bias.clone()])
                    .expect("parameters do not overlap");
                block.pool.backward(
                    tower.means(input, means),
                    biases,
                    gradients,
                    &mut to_means[..biases.len()],
                );
                super::top::spread_means(tower.shape, &to_means, to_trunk);
            }
        }
        let ([_, bias], [squares, _]) = (layout.of(Layer::Stem), layout.of(Layer::Squares));
        for (group, boards) in Self::groups(tower, positions) {
            let (to_trunk, biases) =
                (&mut self.trunk_gradient[boards.clone()], &mut biases[..group.len() * outputs]);
            kernel.backward(Backward {
                tiling,
                outputs,
                input: tower.unpack(group.map(|index| batch.get(index)), planes),
                output: &self.trunks[0][boards],
                output_gradient: to_trunk,
                filter_gradient: &mut self.stem_gradient.points,
                bias_gradient: biases,
                onward: None,
                scratch: points,
            });
            add_rows(&mut self.gradient, bias.clone(), biases, outputs);
            add_rows(&mut self.gradient, squares.clone(), to_trunk, tower.board());
        }
    }

    fn drain_filters(&mut self, Network { tower, layout, .. }: &Network) {
        let blocks = self.filter_gradients.iter_mut().enumerate();
        let pairs = blocks
            .flat_map(|(block, pair)| pair.iter_mut().zip([Layer::BlockIn(block), Layer::BlockOut(block)]));
        for (filters, layer) in pairs.chain([(&mut self.stem_gradient, Layer::Stem)]) {
            let [weight, _] = layout.of(layer);
            filters.drain_into(tower.kernel, &mut self.gradient[weight]);
        }
    }
}
