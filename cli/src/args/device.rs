//! The `--device` flag of the commands that play and analyse.

use anyhow::Result;
use spar_device::{Device, FastPathArgs};
use spar_engine::{LeafBatcher, SearchLimits, players::Entrant};
use spar_server::Processor;

use crate::libtorch;

/// On a GPU, up to this many games or positions are searched at once. Each has a thread, which mostly sleeps.
const MAX_SEARCHES: usize = 256;
/// Trees and solvers' tables grow with the simulations. This many, over all searches, take a few gigabytes at most.
const MAX_TOTAL_SIMULATIONS: usize = 400_000;
const MAX_BATCH: usize = 1024;

#[derive(Clone, Copy, clap::Args)]
pub struct DeviceArgs {
    /// Where models run: cpu, auto, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: Device,
    #[command(flatten)]
    gpu: FastPathArgs,
}

impl DeviceArgs {
    /// Opens the device. The CPU needs no batcher.
    pub fn open(&self) -> Result<Option<LeafBatcher>> {
        batcher_on(Processor::on(self.device, self.gpu.fast_paths)?)
    }
}

/// The batcher that feeds this processor, if it is a GPU.
pub fn batcher_on(processor: Processor) -> Result<Option<LeafBatcher>> {
    let Processor::Torch(target) = processor else { return Ok(None) };
    Ok(Some(libtorch::leaf_batcher(target, MAX_BATCH)?))
}

/// How many searches with these limits should share a GPU. A timed search must have it to itself, since every
/// search waits for each batch of the others.
pub fn searches_at_once(limits: SearchLimits) -> usize {
    if limits.time.is_some() {
        return 1;
    }
    (MAX_TOTAL_SIMULATIONS / (limits.simulations as usize).max(1)).clamp(1, MAX_SEARCHES)
}

/// How many games these players should play at once, with so many cores.
pub fn games_at_once(players: &[&Entrant], cores: usize) -> usize {
    let on_gpu = players.iter().filter_map(|player| player.batched_limits()).map(searches_at_once).min();
    match on_gpu {
        Some(searches) if players.iter().any(|player| player.is_outside()) => searches.min(cores),
        Some(searches) => searches,
        None => cores,
    }
}
