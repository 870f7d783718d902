//! Chooses training's fast paths at start, by comparing the gradients of a random model with and without each.

use std::cell::LazyCell;

use spar_config::{Training, TrainingPrecision};
use spar_device::{FastPath, FastPaths, Target};
use spar_model::{Model, Shape};
use spar_torch::{
    Priority, SelfCheck, Stream, TorchError, Trial, max_graph_batch, saturating_size, tch_device,
};
use tch::{Device, Tensor};

use crate::{
    data::{samples::Samples, staging::PreparedBatch},
    libtorch::gradient::Gradients,
};

/// The fast paths to train with, on this rank's `shard_size` samples of each batch. A precision that the user has chosen is not questioned.
pub(super) fn fast_paths(
    shape: Shape,
    training: &Training,
    shard_size: usize,
    target: Target,
) -> Result<FastPaths, TorchError> {
    let mut candidates = FastPaths::NONE.with(FastPath::Streams);
    if shard_size <= max_graph_batch(shape) {
        candidates = candidates.with(FastPath::Graphs);
    }
    if training.precision == TrainingPrecision::Auto {
        candidates = candidates.with(FastPath::Bf16);
    }
    // A run's own first model has heads of zero, and so no gradient in its tower.
    let model = LazyCell::new(|| Model::random("trial", shape, 0));
    let trial = |batch_size, paths| TrainingTrial::new(&model, batch_size, paths, tch_device(target.device));
    let mut trial_size = None;
    SelfCheck { target, work: "training", shape, candidates }.choose(|paths| {
        // cuDNN keeps its first choice for a size, so the size that training will use must not be tried untuned.
        let probe = |size| trial(size, if size == shard_size { paths } else { FastPaths::NONE });
        let batch_size = match trial_size {
            Some(known) => known,
            None => saturating_size(shard_size, probe)?.0,
        };
        trial_size = Some(batch_size);
        trial(batch_size, paths)
    })
}

struct TrainingTrial {
    gradients: Gradients,
    weights: Tensor,
    batch: PreparedBatch,
    stream: Stream,
}

impl TrainingTrial {
    fn new(model: &Model, batch_size: usize, paths: FastPaths, device: Device) -> Result<Self, TorchError> {
        let stream = Stream::for_paths(paths, device, Priority::High)?;
        let batch = Samples::random(model.shape().geometry, batch_size).into();
        let mut gradients =
            stream.run(|| Ok(Gradients::new(model.shape(), &Training::default(), paths, device)))?;
        let weights = stream.run(|| Ok(Tensor::from_slice(model.weights()).to(device)))?;
        gradients.prepare(paths, &stream, &weights, &batch)?;
        Ok(Self { gradients, weights, batch, stream })
    }

    fn gradient_and_losses(&mut self) -> Result<Tensor, TorchError> {
        self.stream.run(|| self.gradients.at(&self.weights, &self.batch))
    }
}

impl Trial for TrainingTrial {
    /// The gradient alone, since the losses are larger and would hide its errors.
    fn results(&mut self) -> Result<Vec<f32>, TorchError> {
        let flat = self.gradient_and_losses()?;
        let mut results = self.stream.download(&flat)?.wait()?;
        results.truncate(self.weights.numel());
        Ok(results)
    }

    fn run(&mut self) -> Result<(), TorchError> {
        let flat = self.gradient_and_losses()?;
        self.stream.download(&flat.narrow(0, 0, 1))?.wait().map(drop)
    }
}
