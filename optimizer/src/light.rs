//! Stands in for the module `libtorch` in a build without that feature. It refuses whatever would need libtorch.

use anyhow::Result;
use spar_config::{Config, ConfigError, TrainingPrecision};
use spar_device::{Device, Launch, PhysicalDevice, Target, light};
use spar_games::Rules;
use spar_model::Checkpoint;
use spar_worker::{Endpoint, Stop};

use crate::step::train_state::TrainState;

/// No group can exist in this build.
pub(crate) enum ProcessGroup {}

impl ProcessGroup {
    pub fn size(&self) -> usize {
        match *self {}
    }
}

pub(crate) fn open(device: Device, _local_rank: usize) -> Result<PhysicalDevice> {
    Ok(light::open(device)?)
}

/// Fails if this build cannot train in this precision. Call it before a run is created or changed.
pub fn expect_precision(precision: TrainingPrecision) -> Result<(), ConfigError> {
    match precision {
        TrainingPrecision::Auto => Ok(()),
        _ if spar_interpreter::get().is_some() => Ok(()),
        TrainingPrecision::Fp32 | TrainingPrecision::Bf16 => {
            Err(light::refusal("training.precision", "training in fp32 or bf16", "set it to \"auto\""))
        }
    }
}

pub(crate) fn expect_ranks() -> Result<(), ConfigError> {
    Err(light::refusal("WORLD_SIZE", "training on several ranks", "start a single optimizer"))
}

pub(crate) fn expect_nccl() -> Result<(), ConfigError> {
    let problem = "this build has neither libtorch nor NCCL; build it with `make build NCCL=1`";
    Err(ConfigError::new("--nccl", problem))
}

pub(crate) fn restore<'a>(
    config: &Config,
    _rules: &Rules,
    _checkpoint: &Checkpoint,
    target: Target,
    _group: Option<&'a ProcessGroup>,
) -> Result<Box<dyn TrainState + 'a>> {
    expect_precision(config.training.precision)?;
    unreachable!("{target} cannot have been opened without libtorch")
}

pub(crate) fn run_rank(
    _launch: &Launch,
    _target: Target,
    _threads: usize,
    _server: &Endpoint,
    _stop: &Stop,
    _train: impl FnOnce(&ProcessGroup, &Stop) -> Result<()>,
) -> Result<()> {
    Ok(expect_ranks()?)
}

pub(crate) fn is_rank_lost(_error: &anyhow::Error) -> bool {
    false
}

pub(crate) fn with_advice(error: anyhow::Error, _target: Target) -> anyhow::Error {
    error
}
