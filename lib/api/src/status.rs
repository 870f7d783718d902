//! What people and monitors read of a run.

use serde::{Deserialize, Serialize};
use spar_model::{FileHash, Shape};
use spar_rating::Estimate;
use utoipa::ToSchema;

use super::{
    AlarmKind, Generation, Limit, MatchId, MatchResult, Role, RunState, Strength, TrainingReport, WorkerId,
};

/// A published model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GenerationInfo {
    /// The generation's number.
    pub generation: Generation,
    /// The SHA-256 hash of its model file.
    #[schema(value_type = String)]
    pub model: FileHash,
    /// Optimizer steps behind it.
    pub step: u64,
    /// The samples trained on in those steps.
    pub samples: u64,
    /// Games stored when it was published.
    pub games: u64,
    /// The positions in those games that carry a training target.
    pub positions: u64,
    /// When it was published, in seconds on the run's clock.
    pub seconds: f64,
    /// When it was published, in milliseconds since 1970.
    pub created_ms: u64,
    /// The optimizer's losses and other statistics.
    pub report: TrainingReport,
    /// Whether retention has removed its model file.
    pub pruned: bool,
}

/// An entry of `GET /matches`: a match of the gate, between a new generation and the champion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MatchInfo {
    /// The match's number.
    pub id: MatchId,
    /// The challenger.
    pub candidate: Generation,
    /// The champion at the time.
    pub champion: Generation,
    /// The games' results and the verdict.
    pub result: MatchResult,
    /// The candidate's mean score, from 0 to 1.
    pub score: Estimate,
}

/// Throughput per second, over the last few seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Rates {
    /// Positions evaluated.
    pub evaluations: f64,
    /// Positions answered from the cache instead.
    pub cached: f64,
    /// Games finished.
    pub games: f64,
    /// Samples trained on.
    pub samples: f64,
    /// CPU time, or time on a GPU: the number of cores or GPUs that are kept busy.
    pub busy: f64,
}

/// Where the time has gone since the server started. Work is in seconds of CPU time, or of time on a GPU, summed over
/// all workers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TimeSpent {
    /// The wall-clock seconds since the server started.
    pub elapsed: f64,
    /// Playing training games.
    pub selfplay: f64,
    /// Training, validating and publishing.
    pub training: f64,
    /// Gating and rating.
    pub evaluation: f64,
}

/// The disk that holds the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Disk {
    /// The bytes that the server could still write.
    pub free_bytes: u64,
    /// Whether that is below `retention.min_free_mb`, so that self-play is paused.
    pub is_low: bool,
}

/// A worker that has been heard from lately.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WorkerInfo {
    /// The id that it got when it joined.
    pub id: WorkerId,
    /// Its role.
    pub role: Role,
    /// Its host's name, as it gave it.
    pub host: String,
    /// The device that it computes on, as it gave it.
    pub device: String,
    /// Seconds since its last heartbeat.
    pub silent_seconds: f64,
    /// Its throughput.
    pub rates: Rates,
}

/// Something that is wrong now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Alarm {
    /// The kind of alarm, for programs to match on.
    pub kind: AlarmKind,
    /// What has been seen.
    pub message: String,
    /// What is likely behind it.
    pub cause: String,
    /// What to do next.
    pub next_step: String,
}

impl std::fmt::Display for Alarm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}", self.message, self.cause, self.next_step)
    }
}

/// What has limited the run in the last half minute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Bottleneck {
    /// The limiting resource, for programs to match on.
    pub limit: Limit,
    /// The same for people, with what would relieve it.
    pub text: String,
}

/// A host's CPU, or its GPUs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DeviceLoad {
    /// The host's name, as its workers gave it.
    pub host: String,
    /// `cpu`, or a GPU such as `cuda:0`.
    pub device: String,
    /// The share of it that the run has kept busy in the last half minute.
    pub busy: f64,
}

/// The replay ratio: how often each position is trained on, on average.
#[doc(alias = "ReplayRatio")]
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reuse {
    /// Samples trained for each position stored, over the whole run up to its newest generation.
    pub achieved: f64,
    /// What `replay.reuse` allowed for the same positions: its mean over them, if it has been changed.
    pub target: f64,
}

/// The size of a network.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NetworkSize {
    /// `resnet`, `mlp`, or `module` for the user's own, whose blocks and channels are 0.
    pub architecture: String,
    /// Its residual blocks.
    pub blocks: u32,
    /// The channels in its tower.
    pub channels: u32,
    /// Its number of weights.
    pub weights: u64,
}

impl From<Shape> for NetworkSize {
    fn from(shape: Shape) -> Self {
        let size = |size: usize| if shape.is_module() { 0 } else { size as u32 };
        Self {
            architecture: shape.architecture.name().to_owned(),
            blocks: size(shape.blocks),
            channels: size(shape.channels),
            weights: shape.weight_count() as u64,
        }
    }
}

impl std::fmt::Display for NetworkSize {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.blocks > 0 {
            write!(f, "{}x{} ", self.blocks, self.channels)?;
        }
        write!(f, "{} ({} weights)", self.architecture, self.weights)
    }
}

/// Where a run's first model came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Parent {
    /// The parent run's id. It is empty if the model came from a file.
    pub run: String,
    /// The parent run's directory at the time, or the model's file.
    pub dir: String,
    /// The parent run's generation that was copied.
    pub generation: Generation,
    /// Optimizer steps behind it, in that run and in those that it came from.
    pub inherited_steps: u64,
}

impl std::fmt::Display for Parent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.run.is_empty() {
            return write!(f, "the model {:?}", self.dir);
        }
        write!(f, "generation {} of {:?}", self.generation, self.dir)
    }
}

/// The state of a run, as `GET /status` and `spar status --json` give it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Status {
    /// The run's id.
    pub run: String,
    /// The name of its directory.
    pub name: String,
    /// The run that it was forked from, or the stage before it.
    pub parent: Option<Parent>,
    /// The game's name.
    pub game: String,
    /// Whether it is running, paused or over.
    pub state: RunState,
    /// The run's clock: the seconds for which it has been served, over all restarts and without its pauses.
    pub seconds: f64,
    /// Games ever stored.
    pub games: u64,
    /// Their positions that carry a training target.
    pub positions: u64,
    /// Optimizer steps behind the newest generation.
    pub step: u64,
    /// Samples trained on in those steps.
    pub samples: u64,
    /// The replay ratio, once training has begun.
    pub reuse: Option<Reuse>,
    /// The newest generation.
    pub generation: Generation,
    /// The champion's generation.
    pub champion: Generation,
    /// The size of the newest generation's network, unless its file cannot be read.
    #[serde(default)]
    pub network: Option<NetworkSize>,
    /// Self-play's simulations a move, as far as they have grown. A server of spar 0.1.0 does not give them.
    #[serde(default)]
    pub simulations: Option<u32>,
    /// How strong the latest rated champion is.
    pub strength: Option<Strength>,
    /// Optimizer ranks at work.
    pub ranks: u32,
    /// The newest generation's losses and other training statistics.
    pub report: TrainingReport,
    /// With `--time`: seconds until the run ends.
    pub seconds_left: Option<f64>,
    /// Self-play's and the optimizer's rates, summed over the workers.
    pub rates: Rates,
    /// Where the time has gone, while a server is running.
    pub time: Option<TimeSpent>,
    /// The disk, while a server is running.
    pub disk: Option<Disk>,
    /// The active alarms. Without a server, only those that follow from the stored metrics.
    pub alarms: Vec<Alarm>,
    /// What limits its speed, while it is running.
    pub bottleneck: Option<Bottleneck>,
    /// How busy each device is.
    pub devices: Vec<DeviceLoad>,
    /// How full the batches of positions have been in the last half minute, from 0 to 1.
    pub batch_fill: Option<f64>,
    /// The live workers.
    pub workers: Vec<WorkerInfo>,
}
