//! Inference on made-up models and positions, for the check at start.

use spar_device::FastPaths;
use spar_encoding::{Batch, NetworkOutputs};
use spar_model::{FileHash, Model, Shape, probe};
use tch::Device;

use super::{
    executor::{DeviceWeights, Executor, kind_of},
    weights::pack,
};
use crate::{TorchError, Trial};

/// Two models with arbitrary opinions. A run's own first model has none, so any path would agree on it.
pub(super) struct TrialModels([Model; 2]);

impl TrialModels {
    pub fn new(shape: Shape) -> Self {
        Self([0, 1].map(|seed| Model::random("trial", shape, seed)))
    }
}

pub(super) struct InferenceTrial {
    executor: Executor,
    /// Different weights with different positions, so that a graph which ignores either is caught.
    cases: [(DeviceWeights, Batch); 2],
    outputs: NetworkOutputs,
}

impl InferenceTrial {
    pub fn new(
        models: &TrialModels,
        batch_size: usize,
        paths: FastPaths,
        device: Device,
    ) -> Result<Self, TorchError> {
        let shape = models.0[0].shape();
        let executor = Executor::new(shape, batch_size, paths, device)?;
        let positions = probe(shape.geometry, batch_size + 1);
        let case = |index: usize| {
            let packed =
                executor.stream().run(|| Ok(pack(&models.0[index], kind_of(paths)).to_device(device)))?;
            let mut batch = Batch::new(shape.geometry);
            positions.iter().skip(index).take(batch_size).for_each(|position| batch.push(position));
            Ok::<_, TorchError>((DeviceWeights { hash: FileHash::of(&[index as u8]), packed }, batch))
        };
        let cases = [case(0)?, case(1)?];
        Ok(Self { executor, cases, outputs: NetworkOutputs::default() })
    }
}

impl Trial for InferenceTrial {
    fn results(&mut self) -> Result<Vec<f32>, TorchError> {
        let mut results = Vec::new();
        for (weights, batch) in self.cases.iter().rev() {
            self.executor.evaluate(weights, batch, &mut self.outputs)?;
            for answer in self.outputs.iter() {
                results.extend(answer.values());
                results.extend(answer.logits);
            }
        }
        Ok(results)
    }

    fn run(&mut self) -> Result<(), TorchError> {
        let (weights, batch) = &self.cases[0];
        Ok(self.executor.evaluate(weights, batch, &mut self.outputs)?)
    }
}
