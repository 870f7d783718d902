//! What a worker says when it joins, and what it is told.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spar_encoding::Geometry;
use spar_model::Shape;
use utoipa::ToSchema;

use super::{Generation, ModelRef, Role, RunState, WorkerId};
use crate::{Config, memory::Workload};

/// `POST /workers`: a process asks to join.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Hello {
    /// What it will do.
    pub role: Role,
    /// Its host's name.
    pub host: String,
    /// Where it computes, such as `cuda:0`.
    pub device: String,
    /// The games that it will work on, and how it encodes each. Empty means any.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub games: BTreeMap<String, Geometry>,
    /// For an optimizer with several ranks, how many.
    pub ranks: Option<u16>,
    /// For an inference server, the URL at which workers reach it.
    pub address: Option<String>,
    /// Its process's roles and memory limits. A change of settings that would exceed them is refused.
    #[schema(value_type = Option<Object>)]
    pub workload: Option<Workload>,
}

impl Hello {
    /// From this host, for any game.
    pub fn new(role: Role, device: &str) -> Self {
        Self {
            role,
            host: gethostname::gethostname().to_string_lossy().into_owned(),
            device: device.to_owned(),
            games: BTreeMap::new(),
            ranks: None,
            address: None,
            workload: None,
        }
    }

    /// The same, from a process whose memory is checked.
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
    /// The sizes of the run's network, once it has been trained.
    #[schema(value_type = Option<Object>)]
    pub network: Option<Shape>,
    /// What to do first.
    pub directive: Directive,
}

/// The reuse limit. A change of `replay.reuse` applies to the positions that are stored after it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Allowance {
    /// The run's positions when the config took over.
    pub positions: u64,
    /// The samples that were allowed for those.
    pub samples: u64,
    /// The samples that each further position allows.
    pub reuse: f64,
}

impl Allowance {
    /// The limit of a run that has always had this ratio.
    pub fn flat(reuse: f64) -> Self {
        Self { positions: 0, samples: 0, reuse }
    }

    /// The most samples that may have been trained once the run has so many positions.
    pub fn at(&self, positions: u64) -> u64 {
        self.samples + (self.reuse * positions.saturating_sub(self.positions) as f64) as u64
    }
}

/// The answer to a heartbeat: all that a worker needs to know about the run right now.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Directive {
    /// Workers leave once this is `finished`.
    pub state: RunState,
    /// Workers join again when this changes, to get the new config.
    pub config_revision: u32,
    /// Games ever stored.
    pub games: u64,
    /// Their positions that carry a training target.
    pub positions: u64,
    /// The newest generation.
    pub newest: Generation,
    /// How many samples may be trained on them.
    pub allowance: Allowance,
    /// The model for self-play, unless no more games are wanted.
    pub selfplay: Option<ModelRef>,
    /// A champion that is due for a round of the ladder.
    pub to_rate: Option<ModelRef>,
    /// Whether training is to end now: `stop.rating` or `stop.opponent` has been reached, or someone said stop.
    pub end_training: bool,
    /// Whether the optimizer is to save its steps, and take no more for now.
    pub paused: bool,
    /// The optimizer publishes at once if this is still its newest generation.
    pub checkpoint_after: Option<Generation>,
    /// The network does not grow beyond so many weights, which the server or a worker could not hold.
    pub max_weights: Option<u64>,
    /// With `--time`: the share of the time for training that has passed.
    pub training_time_used: Option<f64>,
    /// With `--time`: seconds until the run ends, whatever is still under way.
    pub seconds_left: Option<f64>,
    /// Changes whenever `GET /inference-servers` does, and is 0 while there are none.
    pub inference_servers: u32,
    /// When to send the next heartbeat.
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
