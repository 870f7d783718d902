//! Stands in for `libtorch.rs` in a build without libtorch.

use anyhow::Result;
use spar_device::{Device, PhysicalDevice, Target};

use crate::inference::runners::NewRunner;

pub(crate) fn open(device: Device) -> Result<PhysicalDevice> {
    Ok(spar_device::light::open(device)?)
}

pub(crate) fn runners(target: Target, _max_batch: usize) -> NewRunner {
    unreachable!("{target} cannot have been opened without libtorch")
}

pub(crate) fn exit_at_once(status: u8) -> ! {
    std::process::exit(status.into())
}
