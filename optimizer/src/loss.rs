//! What training minimises.

use spar_encoding::Geometry;
use spar_model::Shape;
use spar_protocol::{
    api::Losses,
    config::{Training, TrainingPrecision},
};
use spar_torch::{Network, Unpacker};
use tch::{Device, Kind, Reduction, Tensor};

use crate::samples::Samples;

pub(crate) struct Loss {
    shape: Shape,
    device: Device,
    kind: Kind,
    unpacker: Unpacker,
    /// Of the policy, the value and the ownership: `[3]`.
    pub head_weights: Tensor,
}

fn cpu_has_bf16() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

impl Loss {
    pub fn new(shape: Shape, training: &Training, device: Device) -> Self {
        let kind = match training.precision {
            TrainingPrecision::Auto if device == Device::Cpu && cpu_has_bf16() => Kind::BFloat16,
            TrainingPrecision::Auto | TrainingPrecision::Fp32 => Kind::Float,
            TrainingPrecision::Bf16 => Kind::BFloat16,
        };
        let weights =
            [training.policy_weight, training.value_weight, training.ownership_weight].map(|w| w as f32);
        let (unpacker, head_weights) =
            (Unpacker::new(shape.geometry, kind, device), Tensor::from_slice(&weights).to(device));
        Self { shape, device, kind, unpacker, head_weights }
    }

    /// The unweighted mean losses of the policy, the value and the ownership: `[3]`.
    pub fn of(&self, weights: &Tensor, samples: &Samples) -> Tensor {
        let (geometry, size): (Geometry, i64) = (self.shape.geometry, samples.positions.len() as i64);
        let upload =
            |rows: &[f32], width: usize| Tensor::from_slice(rows).view([size, width as i64]).to(self.device);
        let positions = spar_torch::words(&samples.positions).to(self.device);
        let outputs = Network::new(self.shape, weights, self.kind).forward(&self.unpacker.input(&positions));

        // Large and finite: minus infinity times a target of zero would be NaN.
        let logits = outputs.policy.masked_fill(&self.unpacker.legal(&positions).logical_not(), -1e9);
        let likelihood =
            (logits.log_softmax(1, None) * upload(&samples.policy, geometry.actions())).sum(None);
        let value = outputs.value.mse_loss(&upload(&samples.value, 1).squeeze_dim(1), Reduction::Mean);
        let ownership =
            outputs.ownership.mse_loss(&upload(&samples.ownership, geometry.squares()), Reduction::Mean);
        Tensor::stack(&[likelihood / -size as f64, value, ownership], 0)
    }
}

/// The mean of losses that have been added up.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MeanLosses {
    sums: [f64; 3],
    count: u32,
}

impl MeanLosses {
    pub fn add(&mut self, losses: &Tensor) {
        let losses = losses.detach().to(Device::Cpu);
        self.sums = [0, 1, 2].map(|head| self.sums[head] + losses.double_value(&[head as i64]));
        self.count += 1;
    }

    pub fn is_finite(&self) -> bool {
        self.sums.iter().all(|sum| sum.is_finite())
    }

    pub fn mean(&self) -> Option<Losses> {
        let [policy, value, ownership] = self.sums.map(|sum| sum / f64::from(self.count));
        (self.count > 0).then_some(Losses { policy, value, ownership })
    }
}
