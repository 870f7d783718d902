//! GPUs, through libtorch.

use std::sync::Arc;

use anyhow::Result;
use spar_device::{Device, PhysicalDevice, Target};
use spar_encoding::{Batch, NetworkOutputs};
use spar_model::{BackendError, HashedModel, ModelRunner, Shape};
pub(crate) use spar_torch::exit_at_once;
use spar_torch::{InferenceDevice, Lane};

use crate::inference::runners::NewRunner;

pub(crate) fn open(device: Device) -> Result<PhysicalDevice> {
    Ok(spar_torch::open(device, 0)?)
}

/// Makes the runners of one GPU's lanes, which share its copies of the weights.
pub(crate) fn runners(target: Target, max_batch: usize) -> NewRunner {
    let device = InferenceDevice::new(target, max_batch);
    Arc::new(move || Box::new(ExitOnFailure(Lane::new(device.clone()))))
}

/// A GPU's lane, which ends the process when it fails.
///
/// A lane fails only once it has tried every way out, and after most of CUDA's errors nothing works until the process
/// ends. A server that stayed up would look healthy while its workers retried for ever, and no supervisor would restart
/// it. Exiting at any moment loses nothing that was acknowledged.
struct ExitOnFailure(Lane);

impl ModelRunner for ExitOnFailure {
    fn evaluate(
        &mut self,
        model: &HashedModel,
        batch: &Batch,
        outputs: &mut NetworkOutputs,
    ) -> Result<(), BackendError> {
        if let Err(error) = self.0.evaluate(model, batch, outputs) {
            tracing::error!("{error}");
            exit_at_once(1);
        }
        Ok(())
    }

    fn best_seconds_per_position(&self, shape: Shape) -> Option<f64> {
        self.0.best_seconds_per_position(shape)
    }
}
