//! The loss of `loss.rs` on libtorch, for a GPU.

use spar_model::Shape;
use spar_torch::{Network, Unpacker};
use tch::{Device, Kind, Reduction, Tensor};

use crate::samples::Samples;

pub(crate) struct TorchLoss {
    shape: Shape,
    device: Device,
    kind: Kind,
    unpacker: Unpacker,
}

impl TorchLoss {
    /// Computes the tower in `kind`.
    pub fn new(shape: Shape, kind: Kind, device: Device) -> Self {
        Self { shape, device, kind, unpacker: Unpacker::new(shape.geometry, kind, device) }
    }

    /// Each head's mean loss to differentiate, and to report. Both are unweighted, and `[4]`.
    pub fn of(&self, weights: &Tensor, samples: &Samples) -> [Tensor; 2] {
        let size = samples.positions.len() as i64;
        let upload = |rows: &[f32]| Tensor::from_slice(rows).view([size, -1]).to(self.device);
        let positions = spar_torch::words(&samples.positions).to(self.device);
        let outputs = Network::new(self.shape, weights, self.kind).forward(&self.unpacker.input(&positions));

        let softmax = |logits: &Tensor, target: &[f32]| {
            (logits.log_softmax(1, None) * upload(target)).sum(None) / -size as f64
        };
        // Large and finite: minus infinity times a target of zero would be NaN.
        let policy = softmax(
            &outputs.policy.masked_fill(&self.unpacker.legal(&positions).logical_not(), -1e9),
            &samples.policy,
        );
        let reply = softmax(&outputs.reply, &samples.reply);
        let tanh = |output: &Tensor, target: &[f32]| {
            let (output, target) = (output.reshape([size, -1]), upload(target));
            let entropy = (output.logaddexp(&-&output) - &output * &target).mean(None);
            (entropy, output.detach().tanh().mse_loss(&target, Reduction::Mean))
        };
        let (value, ownership) =
            (tanh(&outputs.value, &samples.value), tanh(&outputs.ownership, &samples.ownership));
        [[&policy, &value.0, &ownership.0, &reply], [&policy, &value.1, &ownership.1, &reply]]
            .map(|heads| Tensor::stack(&heads, 0))
    }
}
