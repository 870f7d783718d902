//! Stands in for `libtorch.rs` in a build without libtorch. Only the Python package can then have opened a GPU.

use std::sync::Arc;

use anyhow::Result;
use spar_device::{Device, PhysicalDevice, Target};

use crate::inference::runners::{NewRunner, python_runner};

pub(crate) fn open(device: Device) -> Result<PhysicalDevice> {
    Ok(spar_device::light::open(device)?)
}

pub(crate) fn runners(target: Target, _max_batch: usize) -> NewRunner {
    Arc::new(move || Box::new(python_runner(target)))
}

pub(crate) fn exit_at_once(status: u8) -> ! {
    std::process::exit(status.into())
}
