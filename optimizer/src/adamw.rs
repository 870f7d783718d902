//! AdamW on one flat tensor. tch cannot save its own optimizers' state, so the moments are kept here.

use std::collections::BTreeMap;

use spar_model::Checkpoint;
use tch::{Device, TchError, Tensor};

/// The decay of the first and the second moment, with their names in a checkpoint.
const MOMENTS: [(&str, f64); 2] = [("first_moment", 0.9), ("second_moment", 0.99)];
const EPSILON: f64 = 1e-8;

pub(crate) struct AdamW {
    moments: [Tensor; 2],
    /// The decay of each weight; zero for a bias.
    decay: Tensor,
}

impl AdamW {
    pub fn restore(checkpoint: &Checkpoint, weight_decay: f64, device: Device) -> Self {
        let shape = checkpoint.model().shape();
        let mut decay = vec![0.0_f32; shape.weight_count()];
        let zeros = decay.clone();
        for parameter in shape.parameters().into_iter().filter(|parameter| !parameter.is_bias()) {
            decay[parameter.range].fill(weight_decay as f32);
        }
        let moments =
            MOMENTS.map(|(name, _)| Tensor::from_slice(checkpoint.slot(name).unwrap_or(&zeros)).to(device));
        Self { moments, decay: Tensor::from_slice(&decay).to(device) }
    }

    pub fn slots(&self) -> Result<BTreeMap<String, Vec<f32>>, TchError> {
        MOMENTS
            .iter()
            .zip(&self.moments)
            .map(|((name, _), moment)| Ok((name.to_string(), moment.try_into()?)))
            .collect()
    }

    /// Takes step number `step`, counted from 1.
    pub fn step(&mut self, weights: &mut Tensor, gradient: &Tensor, rate: f64, step: u64) {
        let _no_grad = tch::no_grad_guard();
        let ([first, second], [(_, beta1), (_, beta2)]) = (&mut self.moments, MOMENTS);
        let _ = first.lerp_(gradient, 1.0 - beta1);
        let _ = second.lerp_(&gradient.square(), 1.0 - beta2);
        let [unbias1, unbias2] = [beta1, beta2].map(|beta| 1.0 - beta.powf(step as f64));
        let direction = &*first / unbias1 / ((&*second / unbias2).sqrt() + EPSILON);
        let change = (direction + &self.decay * &*weights) * rate;
        *weights -= change;
    }
}

#[cfg(test)]
mod tests {
    use spar_encoding::Geometry;
    use spar_model::{Model, Shape};
    use tch::nn::{self, OptimizerConfig};

    use super::*;

    #[test]
    fn it_matches_libtorchs_adamw_and_spares_biases() {
        let shape = Shape { geometry: Geometry::placement(3, 3, 2), blocks: 1, channels: 16, value_units: 4 };
        let start = Checkpoint::starting_from(Model::random("test", shape, 1));
        let run = |decay, part: std::ops::Range<usize>| {
            let (mut ours, mut adamw) =
                (Tensor::from_slice(start.model().weights()), AdamW::restore(&start, 0.1, Device::Cpu));
            let store = nn::VarStore::new(Device::Cpu);
            let theirs = store.root().var_copy("weights", &ours);
            let mut reference = nn::adamw(0.9, 0.99, decay).build(&store, 0.01).unwrap();
            for step in 1..=20 {
                let gradient = Tensor::from_slice(Model::random("test", shape, 1 + step).weights());
                adamw.step(&mut ours, &gradient, 0.01, step);
                reference.backward_step(&theirs.dot(&gradient));
            }
            (ours - theirs).narrow(0, part.start as i64, part.len() as i64).abs().max().double_value(&[])
        };
        assert!(run(0.1, shape.parameters()[0].range.clone()) < 1e-5);
        assert!(run(0.0, shape.parameters()[1].range.clone()) < 1e-5);
    }
}
