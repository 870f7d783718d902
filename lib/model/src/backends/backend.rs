//! What every way of running a network has in common.

use std::iter;

use spar_encoding::{Batch, Geometry, NetworkOutputs, bits};

/// A device or library failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("inference failed: {0}")]
pub struct BackendError(pub String);

/// One model, ready to run on one device.
pub trait Backend: Send {
    /// Replaces the contents of `outputs` with one output for each position of `batch`.
    fn evaluate(&mut self, batch: &Batch, outputs: &mut NetworkOutputs) -> Result<(), BackendError>;

    /// Its name in logs and in the status, such as `int8-avx2`.
    fn name(&self) -> String;
}

pub(super) fn expect_geometry(geometry: Geometry, batch: &Batch) -> Result<(), BackendError> {
    if batch.geometry() == geometry {
        return Ok(());
    }
    Err(BackendError(format!("the model is for {geometry}, not {}", batch.geometry())))
}

/// Gives a uniform policy and a value of 0 at once, so that a benchmark measures everything but the network.
#[derive(Clone, Copy, Debug, Default)]
pub struct NullBackend;

impl Backend for NullBackend {
    fn evaluate(&mut self, batch: &Batch, outputs: &mut NetworkOutputs) -> Result<(), BackendError> {
        outputs.clear();
        for position in batch.iter() {
            outputs.push_values(
                iter::repeat_n(0.0, batch.geometry().values()),
                iter::repeat_n(0.0, bits::count(position.legal)),
            );
        }
        Ok(())
    }

    fn name(&self) -> String {
        "null".into()
    }
}
