//! What training minimises, for one position, with its derivatives. `torch_loss.rs` is the same on libtorch.
//!
//! Every head is trained by cross-entropy. For the value and the ownership, which pass through tanh, its derivative
//! is the plain error, so a confident mistake is not forgiven. They are reported as squared errors.

use spar_encoding::bits;
use spar_model::Outputs;
use spar_protocol::{api::Losses, config::Training};

use crate::samples::Samples;

/// Something for each head: the policy, the value, the ownership and the reply.
pub(crate) type ByHead = [f32; 4];

pub(crate) fn head_weights(training: &Training) -> ByHead {
    [training.policy_weight, training.value_weight, training.ownership_weight, training.reply_weight]
        .map(|w| w as f32)
}

/// Replaces the outputs for one sample by the derivatives of the weighted loss, and returns the unweighted losses.
pub(crate) fn differentiate(
    samples: &Samples,
    index: usize,
    weights: ByHead,
    outputs: &mut Outputs,
) -> ByHead {
    let row = |len: usize| index * len..(index + 1) * len;
    let (actions, squares, replies) = (outputs.policy.len(), outputs.ownership.len(), outputs.reply.len());
    let legal = samples.positions.get(index).legal;
    let mut logits = vec![f32::NEG_INFINITY; actions];
    bits::of(legal).for_each(|action| logits[action] = outputs.policy[action]);
    outputs.policy = logits;
    [
        softmax_loss(&mut outputs.policy, &samples.policy[row(actions)], weights[0]),
        tanh_loss(std::slice::from_mut(&mut outputs.value), &samples.value[row(1)], weights[1]),
        tanh_loss(&mut outputs.ownership, &samples.ownership[row(squares)], weights[2]),
        softmax_loss(&mut outputs.reply, &samples.reply[row(replies)], weights[3]),
    ]
}

/// `target` sums to one, or to zero where there is none.
fn softmax_loss(logits: &mut [f32], target: &[f32], weight: f32) -> f32 {
    let top = logits.iter().copied().fold(f32::MIN, f32::max);
    let (mut mass, mut loss, mut total) = (0.0, 0.0, 0.0);
    for (logit, &share) in logits.iter_mut().zip(target) {
        if share > 0.0 {
            (mass, loss) = (mass + share, loss - share * (*logit - top));
        }
        // Anything less would soon make subnormal floats, which are a hundred times slower.
        *logit = if *logit - top < -30.0 { 0.0 } else { (*logit - top).exp() };
        total += *logit;
    }
    logits
        .iter_mut()
        .zip(target)
        .for_each(|(logit, share)| *logit = weight * (*logit * mass / total - share));
    loss + mass * total.ln()
}

fn tanh_loss(outputs: &mut [f32], targets: &[f32], weight: f32) -> f32 {
    let share = 1.0 / outputs.len() as f32;
    let mut loss = 0.0;
    for (output, target) in outputs.iter_mut().zip(targets) {
        // Half the cost of libm's tanh.
        let error = 1.0 - 2.0 / ((2.0 * *output).exp() + 1.0) - target;
        (*output, loss) = (weight * share * error, loss + error * error);
    }
    share * loss
}

/// The mean of losses that have been added up.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MeanLosses {
    sums: [f64; 4],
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
        let [policy, value, ownership, reply] = self.sums.map(|sum| sum / f64::from(self.count));
        (self.count > 0).then_some(Losses { policy, value, ownership, reply })
    }
}
