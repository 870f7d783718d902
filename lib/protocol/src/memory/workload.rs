//! What one process does for a run, as far as its memory goes.

use serde::{Deserialize, Serialize};
use spar_model::CpuBackend;
use spar_search::GameKind;

use super::{Caps, Demand, Limit, Strictness};
use crate::{
    Cores, InferenceSite,
    api::{Hello, Welcome},
    config::ConfigError,
};

/// The roles in one process, and the limits on it. A worker sends this when it joins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workload {
    /// None of these may be exceeded.
    pub limits: Vec<Limit>,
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

/// Self-play's flags.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SelfPlay {
    /// Each has its own games, cache and solver.
    pub threads: usize,
    /// In place of the run's `selfplay.games_per_thread`.
    pub games_per_thread: Option<u16>,
    /// Where its networks run.
    pub inference: InferenceSite,
}

/// The optimizer's flags.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Optimizer {
    /// The most that it trains on.
    pub threads: usize,
    /// Whether the weights and the activations are on a GPU.
    pub on_gpu: bool,
}

impl Workload {
    /// This process, with no role yet.
    pub fn idle() -> Result<Self, ConfigError> {
        Ok(Self {
            limits: Limit::all()?,
            cores: Cores::new(None).total(),
            has_int8: matches!(CpuBackend::best(), CpuBackend::Int8(_)),
            ..Self::default()
        })
    }
}

impl Welcome {
    /// Fails if the worker cannot hold the run, and otherwise gives its caps. The config's replay window is kept within them.
    pub(crate) fn fit(&mut self, hello: &Hello, game: &GameKind) -> Result<Option<Caps>, ConfigError> {
        let Some(workload) = &hello.workload else { return Ok(None) };
        let demand = Demand::new(&self.config, game, self.network);
        // The run has these settings already, and this host may have been working on it.
        workload.expect_room(demand, Strictness::Least)?;
        let caps = workload.caps(demand);
        caps.tune_allocator();
        caps.limit_window(&mut self.config);
        Ok(Some(caps))
    }
}
