//! Training on libtorch: for GPUs, several ranks, and a `training.precision` other than "auto".
//!
//! `light.rs` has the same items, and takes this module's place in a build without the feature `libtorch`.

mod distributed;
mod gradient;
mod prefetch;
mod replica;
mod self_check;
mod train_state;
mod update;

use anyhow::{Result, anyhow};
use spar_config::{ConfigError, TrainingPrecision};
use spar_device::{Device, PhysicalDevice, Target};
use spar_torch::TorchError;

pub(crate) use self::{
    distributed::{
        process_group::{ProcessGroup, is_rank_lost},
        run_rank,
    },
    train_state::restore,
};

pub(crate) fn open(device: Device, local_rank: usize) -> Result<PhysicalDevice> {
    Ok(spar_torch::open(device, local_rank)?)
}

/// Fails if this build cannot train in this precision. Call it before a run is created or changed.
pub fn expect_precision(_precision: TrainingPrecision) -> Result<(), ConfigError> {
    Ok(())
}

pub(crate) fn expect_ranks() -> Result<(), ConfigError> {
    if spar_torch::HAS_GLOO { Ok(()) } else { Err(ConfigError::new("WORLD_SIZE", spar_torch::NO_GLOO)) }
}

pub(crate) fn expect_nccl() -> Result<(), ConfigError> {
    if spar_torch::HAS_NCCL {
        return Ok(());
    }
    Err(ConfigError::new("--nccl", "this build has no NCCL; build it with `make build NCCL=1`"))
}

/// Adds what to do about it, if the error is a GPU's.
pub(crate) fn with_advice(error: anyhow::Error, target: Target) -> anyhow::Error {
    match error.downcast_ref::<TorchError>() {
        Some(cause) if target.device.is_cuda() => anyhow!("{}", cause.explain(target)),
        _ => error,
    }
}
