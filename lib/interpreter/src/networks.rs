//! What is done with a network of any architecture: spar's own code for a built-in one, and Python for a module.

use anyhow::{Result, bail};
use spar_encoding::{Batch, Geometry, NetworkOutputs};
use spar_model::{Backend, BackendError, CpuBackend, Model, ModuleLayout, Shape};

use crate::require;

const MODULE: &str = "a network that is a torch module";

/// The tensors that the module of this name has for a game. Fails unless this process has its code.
pub fn module_layout(name: &str, geometry: Geometry) -> Result<ModuleLayout> {
    require(MODULE)?.module_layout(name, geometry)
}

/// Fails if the shape is a module's, and this process lacks that module or has another version of it. It loads a module
/// that an opened run remembers, so call it before running a stored model.
pub fn expect_runnable(shape: Shape) -> Result<()> {
    let Some(stored) = shape.module else { return Ok(()) };
    if let Some(difference) = module_layout(&stored.name, shape.geometry)?.difference_from(stored) {
        bail!(
            "the network {} has changed since it was trained: {difference}; restore it, or start another run",
            stored.name
        );
    }
    Ok(())
}

/// The model with which training starts.
pub fn untrained(game: &str, shape: Shape, seed: u64) -> Result<Model> {
    if !shape.is_module() {
        return Ok(Model::untrained(game, shape, seed));
    }
    Ok(Model::new(game, shape, require(MODULE)?.initial_weights(shape, seed)?)?)
}

/// The model as an ONNX file.
pub fn to_onnx(model: &Model) -> Result<Vec<u8>> {
    if model.shape().is_module() { require(MODULE)?.to_onnx(model) } else { Ok(model.to_onnx()) }
}

/// Prepares a model for this CPU: a built-in one on `kernels`, and a module on the user's torch.
pub fn cpu_backend(kernels: CpuBackend, model: &Model) -> Box<dyn Backend> {
    if model.shape().is_module() { torch_backend(model, None) } else { kernels.load(model) }
}

/// Prepares any model on the user's torch. If that fails, so does every evaluation.
pub fn torch_backend(model: &Model, gpu: Option<usize>) -> Box<dyn Backend> {
    let backend = require(MODULE).and_then(|python| python.backend(model, gpu));
    backend.unwrap_or_else(|error| Box::new(Unavailable(BackendError(format!("{error:#}")))))
}

struct Unavailable(BackendError);

impl Backend for Unavailable {
    fn evaluate(&mut self, _: &Batch, _: &mut NetworkOutputs) -> Result<(), BackendError> {
        Err(self.0.clone())
    }

    fn name(&self) -> String {
        "unavailable".into()
    }
}
