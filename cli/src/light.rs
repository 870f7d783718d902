//! Stands in for `libtorch.rs` in a build without libtorch. It has no checks or baselines to offer, and reaches a
//! GPU only through the Python package.

use anyhow::Result;
use spar_device::{Device, PhysicalDevice, Target};
use spar_engine::LeafBatcher;
use spar_model::{Backend, Model, Shape};

pub fn resolve(device: Device) -> Result<PhysicalDevice> {
    Ok(spar_device::light::open(device)?)
}

pub fn leaf_batcher(target: Target, _max_batch: usize) -> Result<LeafBatcher> {
    Ok(LeafBatcher::start(move || spar_server::python_runner(target))?)
}

pub fn backend(model: &Model, target: Target, _max_batch: usize) -> Result<Option<Box<dyn Backend>>> {
    Ok(target.device.gpu().map(|gpu| spar_interpreter::torch_backend(model, Some(gpu))))
}

pub const LIBRARY_CHECK: Option<fn() -> Result<String>> = None;

pub fn check_arithmetic(_device: PhysicalDevice) -> Result<()> {
    Ok(())
}

pub fn baseline_backend(_model: &Model) -> Result<Option<Box<dyn Backend>>> {
    Ok(None)
}

pub fn baseline_training(_shape: Shape, _batch_size: usize) -> Result<Option<fn() -> usize>> {
    Ok(None)
}
