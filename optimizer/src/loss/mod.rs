//! The loss of one position and its derivatives, for spar's own kernels. `libtorch.rs` is the same on libtorch.
//!
//! The total is the weighted sum of the heads' losses, which [`HeadLoss`] defines. Every head is trained by
//! cross-entropy. For a head that ends in tanh, a squared error's derivative would vanish where tanh saturates, so a
//! confident mistake would hardly be corrected. The cross-entropy's derivative is the plain error.

#[cfg(feature = "libtorch")]
pub(crate) mod libtorch;

use spar_api::Losses;
use spar_config::Training;
use spar_model::{Head, HeadLoss, HeadOutputs, PerHead, values_of};

use crate::data::samples::Samples;

/// A loss, or a loss's weight, for each head.
pub(crate) type ByHead = PerHead<f32>;

pub(crate) fn head_weights(training: &Training) -> ByHead {
    training.head_weights().map(|weight| weight as f32)
}

/// Replaces the outputs for one sample by the derivatives of the weighted loss, and returns the unweighted losses.
/// A head with no outputs has a loss of zero.
pub(crate) fn differentiate(
    samples: &Samples,
    index: usize,
    weights: ByHead,
    outputs: &mut HeadOutputs,
) -> ByHead {
    let geometry = samples.positions.geometry();
    Head::ALL.map(|head| {
        let output = &mut outputs[head];
        if output.is_empty() {
            return 0.0;
        }
        let width = head.target_width(geometry);
        let target = &samples.targets[head][index * width..][..width];
        match head.loss(geometry) {
            HeadLoss::SoftmaxCrossEntropy => softmax_loss(output, target, weights[head]),
            HeadLoss::TanhCrossEntropy => tanh_loss(output, target, weights[head]),
            HeadLoss::WdlCrossEntropy => {
                let value: f32 = values_of(geometry, output).sum();
                softmax_loss(output, target, weights[head]);
                (value - (target[0] - target[2])).powi(2)
            }
        }
    })
}

/// Returns the cross-entropy, and replaces the logits `z` by `weight` times its derivative.
///
/// The target `t` has a mass `m = sum(t)` of at most one, and of zero where a sample has no target:
///
/// ```text
/// loss = -sum(t * ln(softmax(z))) = -sum(t * z) + m * ln(sum(e^z))
/// dloss/dz = m * softmax(z) - t
/// ```
fn softmax_loss(logits: &mut [f32], target: &[f32], weight: f32) -> f32 {
    // Subtracting the largest logit changes neither formula, and keeps `e^z` finite.
    let max_logit = logits.iter().copied().fold(f32::MIN, f32::max);
    let mut mass = 0.0;
    let mut loss = 0.0;
    let mut exp_sum = 0.0;
    for (logit, &probability) in logits.iter_mut().zip(target) {
        let shifted = *logit - max_logit;
        if probability > 0.0 {
            mass += probability;
            loss -= probability * shifted;
        }
        // Anything less would soon make subnormal floats, which are a hundred times slower.
        *logit = if shifted < -30.0 { 0.0 } else { shifted.exp() };
        exp_sum += *logit;
    }
    for (logit, &probability) in logits.iter_mut().zip(target) {
        *logit = weight * (*logit * mass / exp_sum - probability);
    }
    loss + mass * exp_sum.ln()
}

/// Returns the mean of `(tanh(z) - t)^2` over the `n` outputs, and replaces each by `weight` times the derivative of
/// the mean cross-entropy, which is `(tanh(z) - t) / n`.
fn tanh_loss(outputs: &mut [f32], targets: &[f32], weight: f32) -> f32 {
    let share = 1.0 / outputs.len() as f32;
    let mut squared_errors = 0.0;
    for (output, target) in outputs.iter_mut().zip(targets) {
        // tanh(z) = 1 - 2 / (e^2z + 1), at half the cost of libm's tanh.
        let error = 1.0 - 2.0 / ((2.0 * *output).exp() + 1.0) - target;
        *output = weight * share * error;
        squared_errors += error * error;
    }
    share * squared_errors
}

/// The running mean of each head's loss.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MeanLosses {
    sums: PerHead<f64>,
    count: u32,
}

impl MeanLosses {
    pub fn of(losses: ByHead) -> Self {
        Self { sums: losses.map(f64::from), count: 1 }
    }

    pub fn add(&mut self, losses: ByHead) {
        self.sums = std::array::from_fn(|head| self.sums[head] + f64::from(losses[head]));
        self.count += 1;
    }

    pub fn have_diverged(&self) -> bool {
        self.mean().is_some_and(Losses::have_diverged)
    }

    pub fn mean(&self) -> Option<Losses> {
        let means = self.sums.map(|sum| sum / f64::from(self.count));
        (self.count > 0).then_some(Losses::from(means))
    }
}
