//! Running whichever model is asked for, where a [`Backend`] runs just one.

use std::sync::Arc;

use spar_encoding::{Batch, NetworkOutputs};

use crate::{Backend, BackendError, FileHash, Model, Shape};

/// A model, with the name under which it is cached and asked for.
#[derive(Clone, Debug)]
pub struct HashedModel {
    /// The hash of its file.
    pub hash: FileHash,
    /// Its weights, shared between threads.
    pub model: Arc<Model>,
}

impl From<Arc<Model>> for HashedModel {
    fn from(model: Arc<Model>) -> Self {
        Self { hash: FileHash::of(&model.to_bytes()), model }
    }
}

/// Runs any model on one device, for one thread. It caches the backends of recent models.
pub trait ModelRunner {
    /// Replaces the contents of `outputs` with the model's output for each position of `batch`.
    fn evaluate(
        &mut self,
        model: &HashedModel,
        batch: &Batch,
        outputs: &mut NetworkOutputs,
    ) -> Result<(), BackendError>;

    /// The seconds that a position takes when batches are large enough, if their size matters. A GPU takes as long
    /// for a small batch as for a much larger one, so its time at work does not say how much more it could do.
    fn best_seconds_per_position(&self, _shape: Shape) -> Option<f64> {
        None
    }
}

/// Evaluates batches under a model that is named only by its hash, here or on a server. Each thread has its own.
pub trait Inference: Send {
    /// Replaces the contents of `outputs`, blocking until they are there.
    fn evaluate(
        &mut self,
        model: FileHash,
        batch: &Batch,
        outputs: &mut NetworkOutputs,
    ) -> anyhow::Result<()>;
}

/// One fixed backend, whichever model is named.
impl Inference for Box<dyn Backend> {
    fn evaluate(&mut self, _: FileHash, batch: &Batch, outputs: &mut NetworkOutputs) -> anyhow::Result<()> {
        Ok(Backend::evaluate(&mut **self, batch, outputs)?)
    }
}
