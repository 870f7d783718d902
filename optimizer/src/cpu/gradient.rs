//! The gradient of the loss over a batch, by spar's own backpropagation.

use std::{mem, num::NonZero};

use parking_lot::Mutex;
use spar_config::Training;
use spar_model::{Architecture, Backprop, FloatKernel, Pass, Shape};
use spar_worker::ThreadTime;

use crate::{
    data::samples::Samples,
    loss::{self, ByHead},
    step::interruption::Interruption,
};

pub(crate) struct CpuGradient {
    architecture: Architecture,
    backprop: Backprop,
    head_weights: ByHead,
    helper_time: HelperTime,
}

/// The summed time of the helper threads that have ended.
#[derive(Default)]
struct HelperTime(Mutex<ThreadTime>);

impl HelperTime {
    fn add_calling_thread(&self) {
        let own = ThreadTime::now();
        let mut sum = self.0.lock();
        *sum = *sum + own;
    }
}

impl CpuGradient {
    /// On the fastest kernel that the settings allow.
    pub fn fastest(shape: Shape, training: &Training) -> Self {
        let bf16 = FloatKernel::bf16().filter(|_| training.cpu_bf16);
        Self::new(shape, loss::head_weights(training), bf16.unwrap_or_else(FloatKernel::best))
    }

    pub fn new(shape: Shape, head_weights: ByHead, kernel: FloatKernel) -> Self {
        let backprop = Backprop::new(shape, kernel, head_weights.map(|weight| weight > 0.0));
        Self { architecture: shape.architecture, backprop, head_weights, helper_time: HelperTime::default() }
    }

    /// The time that passes have taken on threads other than their caller's, since the last call.
    pub fn take_helper_time(&mut self) -> ThreadTime {
        mem::take(self.helper_time.0.get_mut())
    }

    /// How many of the threads on offer a batch of this size can keep busy.
    pub fn usable_threads(&self, batch_size: usize, offered: usize) -> usize {
        Backprop::threads_used(self.architecture, batch_size, offered).min(offered)
    }

    /// The gradient of the mean weighted loss, `[weight_count]`, and each head's mean loss.
    pub fn gradient_and_losses(
        &mut self,
        weights: &[f32],
        samples: &Samples,
        threads: NonZero<usize>,
        interruption: &Interruption,
    ) -> (&[f32], ByHead) {
        let on_helper_end = &|| self.helper_time.add_calling_thread();
        let pass = Pass { threads, gives_up: &interruption.begin(), on_helper_end };
        let shares = self.head_weights.map(|weight| weight / samples.positions.len() as f32);
        let (gradient, losses) =
            self.backprop.gradient(weights, &samples.positions, pass, |index, outputs| {
                loss::differentiate(samples, index, shares, outputs)
            });
        (gradient, mean(&losses))
    }

    /// Each head's mean loss, from a forward pass alone.
    pub fn losses(
        &mut self,
        weights: &[f32],
        samples: &Samples,
        threads: NonZero<usize>,
        interruption: &Interruption,
    ) -> ByHead {
        let on_helper_end = &|| self.helper_time.add_calling_thread();
        let pass = Pass { threads, gives_up: &interruption.begin(), on_helper_end };
        let losses = self.backprop.reports(weights, &samples.positions, pass, |index, outputs| {
            loss::differentiate(samples, index, ByHead::default(), outputs)
        });
        mean(&losses)
    }
}

fn mean(losses: &[ByHead]) -> ByHead {
    std::array::from_fn(|head| losses.iter().map(|losses| losses[head]).sum::<f32>() / losses.len() as f32)
}
