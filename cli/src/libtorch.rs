//! What the commands need of libtorch. `light.rs` has the same items, for a build without the feature `libtorch`.

use std::sync::Arc;

use anyhow::{Context, Result};
use spar_device::{Device, PhysicalDevice, Target};
use spar_engine::LeafBatcher;
use spar_model::{Backend, Model, Shape};
use spar_torch::{BaselineTraining, InferenceDevice, Lane, LaneBackend, Precision, TorchBackend, tch};

/// Finds the device, without using it.
pub fn resolve(device: Device) -> Result<PhysicalDevice> {
    Ok(spar_torch::resolve(device, 0)?)
}

pub fn leaf_batcher(target: Target, max_batch: usize) -> Result<LeafBatcher> {
    Ok(LeafBatcher::start(move || Lane::new(InferenceDevice::new(target, max_batch)))?)
}

/// The backend that a server would use on a GPU.
pub fn backend(model: &Model, target: Target, max_batch: usize) -> Result<Option<Box<dyn Backend>>> {
    Ok(Some(Box::new(LaneBackend::new(Arc::new(model.clone()), target, max_batch)?)))
}

/// `spar doctor`'s check of the library itself.
pub const LIBRARY_CHECK: Option<fn() -> Result<String>> = Some(check_library);

fn check_library() -> Result<String> {
    let advice =
        "spar needs libtorch 2.11.0; run make build, or point LD_LIBRARY_PATH at that version's lib folder";
    spar_torch::check_arithmetic(PhysicalDevice::Cpu).context(advice)?;
    let ability = if spar_torch::HAS_GLOO { "can" } else { "without libgloo-dev cannot" };
    Ok(format!("it computes, and {ability} train on several ranks"))
}

pub fn check_arithmetic(device: PhysicalDevice) -> Result<()> {
    Ok(spar_torch::check_arithmetic(device)?)
}

/// `spar bench`'s baseline for inference: the usual forward pass, on one CPU thread.
pub fn baseline_backend(model: &Model) -> Result<Option<Box<dyn Backend>>> {
    spar_torch::set_threads(1);
    Ok(Some(Box::new(TorchBackend::new(model, tch::Device::Cpu, Precision::Single)?)))
}

/// Its baseline for training. Each call of the result takes a step on one CPU thread, and returns the batch size.
pub fn baseline_training(shape: Shape, batch_size: usize) -> Result<Option<impl FnMut() -> usize>> {
    spar_torch::set_threads(1);
    let mut training = BaselineTraining::new(shape, batch_size, tch::Device::Cpu)?;
    Ok(Some(move || training.step()))
}
