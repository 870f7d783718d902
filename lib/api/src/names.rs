//! The enums whose variants are stored and sent by name. JSON, the database and metrics use the same names.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};
use utoipa::ToSchema;

/// What a worker does.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Plays training games.
    #[serde(rename = "selfplay")]
    #[strum(serialize = "selfplay")]
    SelfPlay,
    /// Trains the network.
    Optimizer,
    /// Plays the gate's matches, and rates champions on the ladder.
    Evaluator,
    /// Evaluates other workers' positions, as the server does.
    Inference,
}

/// Work that only one worker at a time may do: the one that holds its lease.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Job {
    /// Training and publishing new generations.
    Training,
    /// Playing the gate's match.
    Gate,
}

/// The state of a run.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunState {
    /// Playing and training.
    Running,
    /// Someone has paused it. Only the status says so: to the workers it is running, with nothing to do.
    Paused,
    /// Training is over, and the last weights are being gated and rated.
    Finishing,
    /// It reached its limit, or was told to stop.
    Finished,
    /// No server is running, and it had not reached a limit.
    Stopped,
}

/// How a gate's match ended, by its sequential probability ratio test (SPRT).
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// The test ruled out that the candidate is `gate.margin_elo` weaker. It is promoted. It may still be only level:
    /// the interval of the match's `score` says how much the games show.
    Stronger,
    /// The test ran out of pairs or time with the candidate ahead or level. It is promoted.
    Ahead,
    /// The test ran out of time with the candidate behind by too little to tell. It has trained for longer, and is promoted.
    Close,
    /// The test ran out of pairs or time with the candidate behind.
    Behind,
    /// The test ruled out that the candidate is `gate.margin_elo` stronger.
    Weaker,
}

/// The kinds of problem that raise an alarm.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AlarmKind {
    /// More time would gain little or nothing.
    RatingStalled,
    /// New models are weaker than earlier ones.
    RatingFell,
    /// The validation losses have diverged from the training losses.
    Overfitting,
    /// The network gives one move nearly all of its weight, whatever the position.
    PolicyCollapsed,
    /// Nearly all games begin alike.
    OpeningsCollapsed,
    /// Training has diverged, or a model's outputs were not finite.
    NotFinite,
    /// No worker has a role that is needed.
    RoleMissing,
    /// A role is connected, and gets nothing done.
    RoleStarved,
    /// A fast backend disagreed with fp32, or overflowed, and was replaced.
    BackendFellBack,
    /// The disk has less than `retention.min_free_mb` free.
    DiskLow,
    /// Part of the run's database cannot be read, and the run goes on without it.
    Damaged,
    /// Every role is connected, and still the run gets no further.
    NoProgress,
    /// Many games reach the cap on moves unfinished.
    GamesCapped,
}

/// The resource that limits a run's speed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Limit {
    /// A role that is not there, or a full disk.
    Blocked,
    /// One device, which self-play and training share.
    SharedDevice,
    /// The optimizer.
    Training,
    /// The devices that answer self-play's positions.
    Inference,
    /// The time that positions take to get there and back, which leaves the devices short of them.
    RoundTrip,
    /// Self-play's own threads.
    #[serde(rename = "selfplay")]
    #[strum(serialize = "selfplay")]
    SelfPlay,
    /// A machine's cores, part of which other programs are using.
    BusyMachine,
}

/// The kinds of event in a run's log.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    /// A server started on the run.
    Start,
    /// It was paused.
    Pause,
    /// It was resumed.
    Resume,
    /// It was told to stop.
    Stop,
    /// A checkpoint was asked for.
    Checkpoint,
    /// A generation was made champion without a match.
    Promote,
    /// An earlier champion was put back.
    Rollback,
    /// Settings changed.
    Settings,
    /// An alarm was raised.
    Alarm,
    /// Something was lost to damage, or was put right.
    Repair,
    /// The network grew.
    Growth,
}

/// Why a request failed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ErrorCode {
    /// 400: the request is malformed, or holds an illegal game or an unusable model.
    BadRequest,
    /// 401: the token is missing or wrong.
    Unauthorized,
    /// 403: the request comes from another site's page, or names a host that this server is not.
    Forbidden,
    /// 404: no such route, worker, model or match.
    NotFound,
    /// 408: the body came too slowly. Try again.
    TooSlow,
    /// 409: the worker belongs to another run, speaks a newer protocol or does not play the game.
    WrongRun,
    /// 409: the lease has passed on, or the run has moved on, perhaps by pruning a model. Claim the job again.
    Stale,
    /// 413: the body is beyond the route's limit.
    TooLarge,
    /// 503: a queue is full, or there are too many connections. Try again.
    Overloaded,
    /// 500: the disk or the device failed, and nothing was stored. Try again.
    Internal,
    /// 507: the disk is nearly full, and nothing was stored. Try again.
    DiskFull,
    /// 422: the model's outputs are not finite. Repeating will not help.
    NotFinite,
    /// 500: the run's database is damaged. The server exits if a worker needs that part; try again after the repair.
    Damaged,
}

impl Verdict {
    /// Whether the candidate becomes the champion.
    pub fn promotes(self) -> bool {
        matches!(self, Self::Stronger | Self::Ahead | Self::Close)
    }
}

/// Gives what strum derives as inherent items, so that callers need not depend on strum.
macro_rules! name_accessors {
    ($($name:ident),+) => {
        $(impl $name {
            /// Every variant, in the order of declaration.
            pub const ALL: &[Self] = Self::VARIANTS;

            /// The variant's name in JSON and in the database.
            pub fn as_str(self) -> &'static str {
                self.into()
            }

            /// The inverse of [`as_str`](Self::as_str).
            pub fn from_name(name: &str) -> Option<Self> {
                name.parse().ok()
            }
        })+

        #[test]
        fn json_and_the_database_agree_on_every_name() {
            $(for &variant in $name::ALL {
                assert_eq!(serde_json::to_value(variant).unwrap(), variant.as_str());
                assert_eq!($name::from_name(variant.as_str()), Some(variant));
                assert_eq!(format!("{variant:<20}"), format!("{:<20}", variant.as_str()));
            })+
        }
    };
}

name_accessors!(Role, Job, RunState, Verdict, AlarmKind, Limit, EventKind, ErrorCode);
