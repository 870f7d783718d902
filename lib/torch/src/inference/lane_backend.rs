//! A lane with one model, for checks and benchmarks that compare backends.

use std::sync::Arc;

use spar_device::{FastPaths, Target};
use spar_encoding::{Batch, NetworkOutputs};
use spar_model::{Backend, BackendError, HashedModel, Model, ModelRunner};

use super::{InferenceDevice, Lane};

/// One model on a [`Lane`] of its own.
pub struct LaneBackend {
    lane: Lane,
    model: HashedModel,
    target: Target,
    paths: FastPaths,
}

impl LaneBackend {
    /// Checks the fast paths for this model's shape.
    pub fn new(model: Arc<Model>, target: Target, max_batch: usize) -> Result<Self, BackendError> {
        let device = InferenceDevice::new(target, max_batch);
        let lane = Lane::new(device.clone());
        let paths = device.fast_paths(model.shape()).map_err(|error| BackendError(error.explain(target)))?;
        Ok(Self { lane, model: model.into(), target, paths })
    }

    /// Those that have passed.
    pub fn fast_paths(&self) -> FastPaths {
        self.paths
    }
}

impl Backend for LaneBackend {
    fn evaluate(&mut self, batch: &Batch, outputs: &mut NetworkOutputs) -> Result<(), BackendError> {
        self.lane.evaluate(&self.model, batch, outputs)
    }

    fn name(&self) -> String {
        if self.paths == FastPaths::NONE {
            return format!("libtorch-{}", self.target);
        }
        format!("libtorch-{} ({})", self.target, self.paths)
    }
}
