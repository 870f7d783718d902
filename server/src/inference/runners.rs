//! What the batcher's lanes run their models with.

use std::{num::NonZero, sync::Arc};

use lru::LruCache;
use spar_device::Target;
use spar_encoding::{Batch, NetworkOutputs};
use spar_model::{Backend, BackendError, FileHash, HashedModel, Model, ModelRunner};

/// The two sides of a match, and the few generations that self-play's threads may be spread over.
pub(crate) const LOADED_MODELS: NonZero<usize> = NonZero::new(8).unwrap();

/// Makes a lane's runner, on the lane's own thread.
pub(crate) type NewRunner = Arc<dyn Fn() -> Box<dyn ModelRunner> + Send + Sync>;

/// Runs models through the user's torch, in the Python package.
pub fn python_runner(target: Target) -> impl ModelRunner {
    BackendCache::new(move |model| spar_interpreter::torch_backend(model, target.device.gpu()))
}

/// A backend for each of the models that were used last.
pub(crate) struct BackendCache<Load> {
    load: Load,
    backends: LruCache<FileHash, Box<dyn Backend>>,
}

impl<Load: Fn(&Model) -> Box<dyn Backend>> BackendCache<Load> {
    pub fn new(load: Load) -> Self {
        Self { load, backends: LruCache::new(LOADED_MODELS) }
    }
}

impl<Load: Fn(&Model) -> Box<dyn Backend>> ModelRunner for BackendCache<Load> {
    fn evaluate(
        &mut self,
        model: &HashedModel,
        batch: &Batch,
        outputs: &mut NetworkOutputs,
    ) -> Result<(), BackendError> {
        let backend = self.backends.get_or_insert_mut(model.hash, || (self.load)(&model.model));
        backend.evaluate(batch, outputs)
    }
}
