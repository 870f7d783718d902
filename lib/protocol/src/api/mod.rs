//! The JSON types of the routes under `/api/v1/`. The binary bodies are in [`frames`](crate::frames).

mod ladder;

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use spar_encoding::Geometry;
use spar_model::FileHash;
use spar_rating::Tally;
use utoipa::ToSchema;

pub use self::ladder::*;
use crate::Config;

/// A worker and a server must speak the same version.
pub const PROTOCOL_VERSION: u32 = 1;
/// A request with this header is refused by a server of any other run.
pub const RUN_HEADER: &str = "spar-run";

macro_rules! ids {
    ($($(#[$doc:meta])+ $name:ident($type:ty);)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        pub struct $name(pub $type);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )+};
}

ids! {
    /// Issued to a process when it joins, and never again in that run.
    WorkerId(u32);
    /// The number of a published model. Generation 0 is the untrained one.
    Generation(u32);
    /// One holder's tenure of a lease. Writes under an earlier epoch are refused.
    Epoch(u32);
    /// The number of a match.
    MatchId(u32);
}

macro_rules! names {
    ($($(#[$doc:meta])+ $name:ident { $($(#[$variant_doc:meta])+ $variant:ident = $text:tt,)+ })+) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
        pub enum $name {
            $($(#[$variant_doc])+ #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            /// Its name in JSON and in the database.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }

            /// The inverse of [`as_str`](Self::as_str).
            pub fn from_name(name: &str) -> Option<Self> {
                [$(Self::$variant),+].into_iter().find(|variant| variant.as_str() == name)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    )+};
}

names! {
    /// What a worker does.
    Role {
        /// Plays training games.
        SelfPlay = "selfplay",
        /// Trains.
        Optimizer = "optimizer",
        /// Gates and rates.
        Evaluator = "evaluator",
        /// Answers other workers' positions, as the server does.
        Inference = "inference",
    }

    /// Work that one worker at a time may do.
    Job {
        /// Extending the chain of checkpoints.
        Training = "training",
        /// Playing the gate's match.
        Gate = "gate",
    }

    /// Where a run stands.
    RunState {
        /// Playing and training.
        Running = "running",
        /// Training is over, and the last weights are being gated and rated.
        Finishing = "finishing",
        /// It reached its limit.
        Finished = "finished",
        /// No server is running, and it had not reached a limit.
        Stopped = "stopped",
    }

    /// How a gate's match ended.
    Verdict {
        /// The test found the candidate stronger. It is promoted.
        Stronger = "stronger",
        /// The test ran out of pairs or time with the candidate ahead or level. It is promoted.
        Ahead = "ahead",
        /// The test ran out of pairs or time with the candidate behind.
        Behind = "behind",
        /// The test found the candidate weaker.
        Weaker = "weaker",
    }

    /// Why a request failed.
    ErrorCode {
        /// 400: the request is malformed, or holds an illegal game or an unusable model.
        BadRequest = "bad_request",
        /// 401: the token is missing or wrong.
        Unauthorized = "unauthorized",
        /// 403: the request comes from another site's page, or names a host that this server is not.
        Forbidden = "forbidden",
        /// 404: no such route, worker, model or match.
        NotFound = "not_found",
        /// 408: the body came too slowly. Try again.
        TooSlow = "too_slow",
        /// 409: the worker belongs to another run, speaks another protocol version or does not play the game.
        WrongRun = "wrong_run",
        /// 409: the lease has passed on, or the run has moved on, perhaps by pruning a model. Claim the job again.
        Stale = "stale",
        /// 413: the body is beyond the route's limit.
        TooLarge = "too_large",
        /// 503: a queue is full, or there are too many connections. Try again.
        Overloaded = "overloaded",
        /// 500: the disk or the device failed, and nothing was stored. Try again.
        Internal = "internal",
        /// 507: the disk is nearly full, and nothing was stored. Try again.
        DiskFull = "disk_full",
    }
}

impl Verdict {
    /// Whether the candidate becomes the champion.
    pub fn promotes(self) -> bool {
        matches!(self, Self::Stronger | Self::Ahead)
    }
}

/// The body of every error response.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// For programs.
    pub code: ErrorCode,
    /// For people.
    pub message: String,
}

/// A generation, with the hash that names its immutable file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ModelRef {
    /// Its number.
    pub generation: Generation,
    /// Its file.
    #[schema(value_type = String)]
    pub hash: FileHash,
}

/// `POST /workers`: a process asks to join.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Hello {
    /// Its [`PROTOCOL_VERSION`].
    pub protocol: u32,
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
}

impl Hello {
    /// From this host, for any game.
    pub fn new(role: Role, device: &str) -> Self {
        Self {
            protocol: PROTOCOL_VERSION,
            role,
            host: gethostname::gethostname().to_string_lossy().into_owned(),
            device: device.to_owned(),
            games: BTreeMap::new(),
            ranks: None,
            address: None,
        }
    }
}

/// The answer to [`Hello`].
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Welcome {
    /// The worker's own id.
    pub worker: WorkerId,
    /// The run's id, to be sent back in [`RUN_HEADER`].
    pub run: String,
    /// The run's config.
    #[schema(value_type = Object)]
    pub config: Config,
    /// What to do first.
    pub directive: Directive,
}

/// `POST /workers/{id}/heartbeat`: the work done since joining.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Work {
    /// Positions evaluated by a network.
    pub evaluations: u64,
    /// Positions answered from the cache instead.
    pub cached: u64,
    /// Games finished.
    pub games: u64,
    /// Samples trained on.
    pub samples: u64,
    /// Seconds at work, summed over its threads. Waiting for games, a core or the server does not count.
    pub busy_seconds: f64,
    /// The seconds that this worker expects to need once training ends. `--time` sets them aside.
    pub closing_seconds: f64,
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
    /// Whether `stop.rating` or `stop.opponent` has been reached.
    pub goal_reached: bool,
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

/// The answer to `POST /workers/{id}/jobs/training`, or null while another worker holds the lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TrainingJob {
    /// The lease.
    pub epoch: Epoch,
    /// The newest generation, which training goes on from.
    pub head: ModelRef,
    /// Its checkpoint. Generation 0 has none.
    #[schema(value_type = Option<String>)]
    pub checkpoint: Option<FileHash>,
}

/// The answer to `POST /workers/{id}/jobs/gate`, or null if there is nothing for this worker to gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct GateJob {
    /// The lease.
    pub epoch: Epoch,
    /// The match.
    pub id: MatchId,
    /// The challenger.
    pub candidate: ModelRef,
    /// The champion when the match was opened.
    pub champion: ModelRef,
}

/// The body of `POST /leases/{job}/renew` and of `POST /finish`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Tenure {
    /// The lease that the sender believes it holds.
    pub epoch: Epoch,
}

/// Mean losses, unweighted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Losses {
    /// The policy's cross-entropy, in nats.
    pub policy: f64,
    /// The value's squared error.
    pub value: f64,
    /// The ownership's squared error.
    pub ownership: f64,
    /// The cross-entropy of the move after this one.
    pub reply: f64,
}

/// What the optimizer measured on the way to a generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct TrainingReport {
    /// Over the steps since the generation before.
    pub training: Option<Losses>,
    /// On held-out games.
    pub validation: Option<Losses>,
    /// The last step's learning rate.
    pub learning_rate: f64,
    /// The mean length of the gradient before clipping.
    pub gradient_norm: f64,
    /// Batches that were dropped because their gradient was not finite.
    pub skipped_batches: u64,
    /// Positions in the replay window.
    pub window: u64,
}

/// `POST /matches/{id}/result`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MatchReport {
    /// The lease.
    pub epoch: Epoch,
    /// What happened.
    pub result: MatchResult,
}

/// The evidence and the outcome of a gate's match.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MatchResult {
    /// From the candidate's side.
    pub pairs: Tally,
    /// How many of the games differ from one another.
    pub distinct_games: u32,
    /// The log-likelihood ratio of "stronger" against "weaker".
    pub llr: f64,
    /// The decision.
    pub verdict: Verdict,
}

impl fmt::Display for MatchResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} over {} games ({})", self.pairs.mean(), 2 * self.pairs.pairs(), self.verdict)
    }
}

/// An entry of `GET /generations`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GenerationInfo {
    /// Its number.
    pub generation: Generation,
    /// Its model file.
    #[schema(value_type = String)]
    pub model: FileHash,
    /// Optimizer steps behind it.
    pub step: u64,
    /// Samples trained on.
    pub samples: u64,
    /// Games stored when it was published.
    pub games: u64,
    /// When it was published, in milliseconds since 1970.
    pub created_ms: u64,
    /// The optimizer's figures.
    pub report: TrainingReport,
    /// Whether retention has removed its model file.
    pub pruned: bool,
}

/// An entry of `GET /matches`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MatchInfo {
    /// Its number.
    pub id: MatchId,
    /// The challenger.
    pub candidate: Generation,
    /// Who was champion.
    pub champion: Generation,
    /// What happened.
    pub result: MatchResult,
}

/// Work a second, over the last few seconds.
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
    /// Seconds at work: the number of cores that are kept busy.
    pub busy: f64,
}

/// Where the time has gone since the server started. Work is in seconds, summed over all workers' threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TimeSpent {
    /// By the clock.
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
    /// Its id.
    pub id: WorkerId,
    /// What it does.
    pub role: Role,
    /// Its host's name, as it gave it.
    pub host: String,
    /// Where it computes, as it gave it.
    pub device: String,
    /// Seconds since its last heartbeat.
    pub silent_seconds: f64,
    /// How fast it works.
    pub rates: Rates,
}

/// `GET /status`, and `spar status --json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Status {
    /// The run's id.
    pub run: String,
    /// The game's name.
    pub game: String,
    /// Where the run stands.
    pub state: RunState,
    /// Games ever stored.
    pub games: u64,
    /// Their positions that carry a training target.
    pub positions: u64,
    /// Optimizer steps behind the newest generation.
    pub step: u64,
    /// Samples trained on in those steps.
    pub samples: u64,
    /// The newest generation.
    pub generation: Generation,
    /// The champion's generation.
    pub champion: Generation,
    /// How strong the latest rated champion is.
    pub strength: Option<Strength>,
    /// Optimizer ranks at work.
    pub ranks: u32,
    /// The newest generation's figures.
    pub report: TrainingReport,
    /// With `--time`: seconds until the run ends.
    pub seconds_left: Option<f64>,
    /// Self-play's and the optimizer's rates, summed over the workers.
    pub rates: Rates,
    /// Where the time has gone, while a server is running.
    pub time: Option<TimeSpent>,
    /// The disk, while a server is running.
    pub disk: Option<Disk>,
    /// The live workers.
    pub workers: Vec<WorkerInfo>,
}
