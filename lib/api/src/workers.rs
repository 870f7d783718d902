//! What a worker says when it joins, and what it is told.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spar_encoding::Geometry;
use spar_model::Shape;
use utoipa::ToSchema;

use super::{Features, Generation, ModelRef, Role, RunState, WorkerId};
use spar_config::Config;
use spar_memory::Workload;

/// The body of `POST /workers`: a process asks to join the run as a worker.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Hello {
    /// The role that it will take.
    pub role: Role,
    /// Its host's name.
    pub host: String,
    /// Where it computes, such as `cuda:0`.
    pub device: String,
    /// The games that it can work on, each with the geometry of its encoding under its default options. Empty means any game.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub games: BTreeMap<String, Geometry>,
    /// For a distributed optimizer, its number of ranks.
    pub ranks: Option<u16>,
    /// For an inference server, the URL at which workers reach it.
    pub address: Option<String>,
    /// Its process's roles and memory limits. The server refuses a change of settings that would exceed the limits.
    #[schema(value_type = Option<Object>)]
    pub workload: Option<Workload>,
    /// The optional abilities that it has, such as `weight_cap`. The server refuses a worker that lacks one that the
    /// run needs, and ignores names that it does not know. Workers of spar 0.1.0 send none.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub features: Features,
}

impl Hello {
    /// A request from this host and this build, for any game.
    pub fn new(role: Role, device: &str) -> Self {
        Self {
            role,
            host: gethostname::gethostname().to_string_lossy().into_owned(),
            device: device.to_owned(),
            games: BTreeMap::new(),
            ranks: None,
            address: None,
            workload: None,
            features: Features::supported(),
        }
    }

    /// Adds the workload, so that the run is checked against this process's memory.
    #[must_use]
    pub fn with_workload(self, workload: Workload) -> Self {
        Self { workload: Some(workload), ..self }
    }
}

/// The answer to [`Hello`].
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Welcome {
    /// The worker's own id.
    pub worker: WorkerId,
    /// The run's id, to be sent back in the header `Spar-Run`.
    pub run: String,
    /// The run's config.
    #[schema(value_type = Object)]
    pub config: Config,
    /// The shape of the run's network, once it has been trained.
    #[schema(value_type = Option<Object>)]
    pub network: Option<Shape>,
    /// The geometry of the run's game under its options. A worker whose own differs must leave.
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    pub geometry: Option<Geometry>,
    /// The worker's first instructions, as a heartbeat would give them.
    pub directive: Directive,
    /// The features that the run needs of a worker in this role. A worker that lacks one must leave.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub requires: Features,
}

/// The replay-ratio budget: training may use `samples + reuse * (stored - positions)` samples in all, where `stored`
/// is the run's positions. So a change of `replay.reuse` applies only to the positions that are stored after it.
#[doc(alias = "ReplayRatioBudget")]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Allowance {
    /// The run's positions when the current config came into force.
    pub positions: u64,
    /// The samples that earlier configs allowed for those positions.
    pub samples: u64,
    /// The samples that each further position allows.
    pub reuse: f64,
}

impl Allowance {
    /// The budget of a run that has always had this replay ratio.
    pub fn flat(reuse: f64) -> Self {
        Self { positions: 0, samples: 0, reuse }
    }

    /// The most samples that may have been trained on once the run has stored `positions`.
    pub fn at(&self, positions: u64) -> u64 {
        self.samples + (self.reuse * positions.saturating_sub(self.positions) as f64) as u64
    }
}

/// The answer to a heartbeat: all that a worker needs to know about the run right now.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Directive {
    /// The run's state. Workers leave once it is `finished`.
    pub state: RunState,
    /// The config's revision. When it changes, workers join again to get the new config.
    pub config_revision: u32,
    /// The run's clock.
    #[serde(default)]
    pub seconds: f64,
    /// Games ever stored.
    pub games: u64,
    /// Their positions that carry a training target.
    pub positions: u64,
    /// The newest generation.
    pub newest: Generation,
    /// The budget of training samples for those positions.
    pub allowance: Allowance,
    /// The model for self-play, unless no more games are wanted.
    pub selfplay: Option<ModelRef>,
    /// A champion that the evaluator should rate on the ladder, if one is due.
    pub to_rate: Option<ModelRef>,
    /// Whether training is to end now: `stop.rating` or `stop.opponent` has been reached, or someone said stop.
    pub end_training: bool,
    /// Whether the optimizer is to save its steps, and take no more for now.
    pub paused: bool,
    /// The optimizer publishes at once if this is still its newest generation.
    pub checkpoint_after: Option<Generation>,
    /// The most weights that the network may grow to, if the server or a worker has no memory for more.
    pub max_weights: Option<u64>,
    /// With `--time`: the share of the time for training that has passed.
    pub training_time_used: Option<f64>,
    /// With `--time`: seconds until the run ends, whatever is still under way.
    pub seconds_left: Option<f64>,
    /// Changes whenever `GET /inference-servers` does, and is 0 while there are none.
    pub inference_servers: u32,
    /// The milliseconds to wait before the next heartbeat.
    pub next_heartbeat_ms: u64,
}

/// The answer to `POST /workers/{id}/games`, sent only after the games are on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Stored {
    /// Games that were new.
    pub stored: u64,
    /// Games that an earlier attempt had already stored.
    pub repeated: u64,
}
