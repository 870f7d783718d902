//! What one process does for a run, as far as its memory goes.

use serde::{Deserialize, Serialize};
use spar_config::{ConfigError, InferenceSite};
use spar_model::CpuBackend;

use crate::MemoryLimit;

/// The roles in one process, and the limits on it. A worker sends this when it joins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workload {
    /// Every limit on the process's memory.
    pub limits: Vec<MemoryLimit>,
    /// The cores that the process may use.
    pub cores: usize,
    /// Whether its CPU plays on int8 kernels, whose weights are the smallest.
    pub has_int8: bool,
    /// Whether it is the run's server.
    pub stores_run: bool,
    /// The batcher's threads that run networks on the CPU.
    pub cpu_lanes: usize,
    /// The batcher's threads that feed a GPU.
    pub gpu_lanes: usize,
    /// Its self-play, if it has any.
    pub selfplay: Option<SelfPlay>,
    /// Its optimizer, if it has one.
    pub optimizer: Option<Optimizer>,
    /// Where its evaluator's networks run, if it has one.
    pub evaluator: Option<InferenceSite>,
}

/// The flags of self-play that affect its memory.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SelfPlay {
    /// Its threads, each with its own games, cache and solver.
    pub threads: usize,
    /// In place of the run's `selfplay.games_per_thread`.
    pub games_per_thread: Option<u16>,
    /// Where its networks run.
    pub inference: InferenceSite,
}

/// The flags of the optimizer that affect its memory.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Optimizer {
    /// The most threads that it trains on.
    pub threads: usize,
    /// Whether the weights and the activations are on a GPU.
    pub on_gpu: bool,
}

impl Workload {
    /// This process, with no role yet.
    pub fn idle() -> Result<Self, ConfigError> {
        Ok(Self {
            limits: MemoryLimit::all()?,
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            has_int8: matches!(CpuBackend::best(), CpuBackend::Int8(_)),
            ..Self::default()
        })
    }
}
