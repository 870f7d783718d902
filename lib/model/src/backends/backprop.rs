//! The gradient of a loss over a batch, for either architecture and on any number of threads.

use std::{num::NonZero, ops::Range, thread};

use spar_encoding::Batch;

use super::{
    float::{add, buffer::Buffer},
    mlp::MlpGradient,
    winograd::WinogradGradient,
};
use crate::{Architecture, FloatKernel, PerHead, Shape};

/// Each head's output for one position, before any softmax or tanh: `[head.width(geometry)]`.
///
/// The policy has only the logits of the legal actions, in ascending order. A head that was left out is empty.
pub type HeadOutputs = PerHead<Vec<f32>>;

/// Is given a position's index in its batch, and replaces each of its outputs by the loss's derivative.
pub(super) type Loss<'a> = dyn FnMut(usize, &mut HeadOutputs) + 'a;

/// How one pass over a batch is run.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    /// The most threads that it may use.
    pub threads: NonZero<usize>,
    /// Polled after every few positions. Once it returns true, the rest are left out of the gradient and the reports.
    pub gives_up: &'a (dyn Fn() -> bool + Sync),
    /// Called on each helper thread that the pass has started, just before that ends.
    pub on_helper_end: &'a (dyn Fn() + Sync),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Passes {
    Forward,
    ForwardAndBackward,
}

/// One architecture's forward and backward passes, with the weights that all threads share.
pub(super) trait Differentiable: Sync {
    /// One thread's memory.
    type Shard: Send;

    /// The most positions that [`run`](Self::run) takes.
    const POSITIONS_AT_ONCE: usize;
    /// A thread's share of a batch is a multiple of this many positions, which are worth starting it for.
    const SHARE_UNIT: usize;

    fn shard(&self) -> Self::Shard;

    /// Takes a flat vector of weights.
    fn set(&mut self, weights: &[f32], passes: Passes);

    /// Calls `loss` for each position in order. Given a flat `gradient`, it also runs the backward pass, and adds to it.
    fn run(
        &self,
        shard: &mut Self::Shard,
        batch: &Batch,
        positions: Range<usize>,
        gradient: Option<&mut [f32]>,
        loss: &mut Loss<'_>,
    );

    /// Adds whatever part of the gradient the shard still holds.
    fn finish(&self, shard: &mut Self::Shard, gradient: &mut [f32]);
}

/// Computes a network's outputs and gradients in the kernel's precision. Equal inputs and threads give equal bits.
pub struct Backprop(ByArchitecture);

enum ByArchitecture {
    ResNet(Box<Sharded<WinogradGradient>>),
    Mlp(Box<Sharded<MlpGradient>>),
}

impl Backprop {
    /// Allocates the buffers for a shape. It leaves out the heads that [`Shape::computes`] does.
    pub fn new(shape: Shape, kernel: FloatKernel, is_trained: PerHead<bool>) -> Self {
        Self(match shape.architecture {
            Architecture::ResNet => {
                ByArchitecture::ResNet(Sharded::new(shape, WinogradGradient::new(shape, kernel)))
            }
            Architecture::Mlp => {
                ByArchitecture::Mlp(Sharded::new(shape, MlpGradient::new(shape, kernel, is_trained)))
            }
            Architecture::Module => unreachable!("only Python runs a module"),
        })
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
        self.run(weights, batch, pass, Passes::ForwardAndBackward, &loss)
    }

    /// Like [`gradient`](Self::gradient), without the backward pass.
    pub fn reports<T: Send>(
        &mut self,
        weights: &[f32],
        batch: &Batch,
        pass: Pass<'_>,
        loss: impl Fn(usize, &mut HeadOutputs) -> T + Sync,
    ) -> Vec<T> {
        self.run(weights, batch, pass, Passes::Forward, &loss).1
    }

    /// How many of the threads on offer a batch of this size is divided among.
    pub fn threads_used(architecture: Architecture, batch_size: usize, offered: usize) -> usize {
        let share = match architecture {
            Architecture::ResNet | Architecture::Module => share::<WinogradGradient>(batch_size, offered),
            Architecture::Mlp => share::<MlpGradient>(batch_size, offered),
        };
        batch_size.div_ceil(share).max(1)
    }

    fn run<T: Send>(
        &mut self,
        weights: &[f32],
        batch: &Batch,
        pass: Pass<'_>,
        passes: Passes,
        loss: &(dyn Fn(usize, &mut HeadOutputs) -> T + Sync),
    ) -> (&[f32], Vec<T>) {
        match &mut self.0 {
            ByArchitecture::ResNet(sharded) => sharded.run(weights, batch, pass, passes, loss),
            ByArchitecture::Mlp(sharded) => sharded.run(weights, batch, pass, passes, loss),
        }
    }
}

/// The positions that each thread takes.
fn share<N: Differentiable>(batch_size: usize, threads: usize) -> usize {
    batch_size.div_ceil(threads.max(1)).max(1).next_multiple_of(N::SHARE_UNIT)
}

/// A network, with memory for each thread.
struct Sharded<N: Differentiable> {
    shape: Shape,
    weight_count: usize,
    network: N,
    /// Each has its own gradient, `[weight_count]`.
    shards: Vec<(N::Shard, Buffer)>,
}

impl<N: Differentiable> Sharded<N> {
    fn new(shape: Shape, network: N) -> Box<Self> {
        Box::new(Self { shape, weight_count: shape.weight_count(), network, shards: Vec::new() })
    }

    fn run<T: Send>(
        &mut self,
        weights: &[f32],
        batch: &Batch,
        pass: Pass<'_>,
        passes: Passes,
        loss: &(dyn Fn(usize, &mut HeadOutputs) -> T + Sync),
    ) -> (&[f32], Vec<T>) {
        assert_eq!(weights.len(), self.weight_count);
        assert_eq!(batch.geometry(), self.shape.geometry);
        self.network.set(weights, passes);
        let network = &self.network;
        let share = share::<N>(batch.len(), pass.threads.get());
        let threads = Backprop::threads_used(self.shape.architecture, batch.len(), pass.threads.get());
        let new_shard = || (network.shard(), Buffer::zeros(weights.len()));
        self.shards.resize_with(threads.max(self.shards.len()), new_shard);

        let work = move |index: usize, (shard, gradient): &mut (N::Shard, Buffer)| {
            let end = batch.len().min((index + 1) * share);
            let mut reports = Vec::with_capacity(share);
            gradient.fill(0.0);
            let mut gradient = (passes == Passes::ForwardAndBackward).then_some(&mut **gradient);
            for first in (index * share..end).step_by(N::POSITIONS_AT_ONCE) {
                let positions = first..end.min(first + N::POSITIONS_AT_ONCE);
                network.run(shard, batch, positions, gradient.as_deref_mut(), &mut |index, outputs| {
                    reports.push(loss(index, outputs));
                });
                if (pass.gives_up)() {
                    break;
                }
            }
            if let Some(gradient) = gradient {
                network.finish(shard, gradient);
            }
            reports
        };
        let help = move |index: usize, shard: &mut (N::Shard, Buffer)| {
            let reports = work(index, shard);
            (pass.on_helper_end)();
            reports
        };
        let (first, others) = self.shards[..threads].split_first_mut().expect("there is a thread");
        let reports = thread::scope(|scope| {
            let workers: Vec<_> = (1..)
                .zip(&mut *others)
                .map(|(index, shard)| scope.spawn(move || help(index, shard)))
                .collect();
            let mut reports = work(0, first);
            for worker in workers {
                reports.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            reports
        });
        let (_, total) = first;
        for (_, gradient) in others {
            add(total, gradient);
        }
        (total, reports)
    }
}
