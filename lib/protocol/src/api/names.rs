//! Ids, and the fixed lists of names that JSON and the database share.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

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
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// Its name in JSON and in the database.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }

            /// The inverse of [`as_str`](Self::as_str).
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.as_str() == name)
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
        /// Someone has paused it. Only the status says so: to the workers it is running, with nothing to do.
        Paused = "paused",
        /// Training is over, and the last weights are being gated and rated.
        Finishing = "finishing",
        /// It reached its limit, or was told to stop.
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

    /// What can be wrong with a run.
    AlarmKind {
        /// Much more training has brought no higher rating.
        RatingStalled = "rating_stalled",
        /// New models are far weaker than earlier ones.
        RatingFell = "rating_fell",
        /// The validation losses have parted from the training losses.
        Overfitting = "overfitting",
        /// The network gives one move nearly all of its weight, whatever the position.
        PolicyCollapsed = "policy_collapsed",
        /// Nearly all games begin alike.
        OpeningsCollapsed = "openings_collapsed",
        /// Training has diverged, or a model's outputs were not finite.
        NotFinite = "not_finite",
        /// No worker has a role that is needed.
        RoleMissing = "role_missing",
        /// A role is connected, and gets nothing done.
        RoleStarved = "role_starved",
        /// A fast backend disagreed with fp32, or overflowed, and was replaced.
        BackendFellBack = "backend_fell_back",
        /// The disk has less than `retention.min_free_mb` free.
        DiskLow = "disk_low",
        /// Part of the run's database cannot be read, and the run goes on without it.
        Damaged = "damaged",
        /// Every role is connected, and still the run gets no further.
        NoProgress = "no_progress",
    }

    /// What holds a run's speed down.
    Limit {
        /// A role that is not there, or a full disk.
        Blocked = "blocked",
        /// One device, which self-play and training share.
        SharedDevice = "shared_device",
        /// The optimizer.
        Training = "training",
        /// The devices that answer self-play's positions.
        Inference = "inference",
        /// The time that positions take to get there and back, which leaves the devices short of them.
        RoundTrip = "round_trip",
        /// Self-play's own threads.
        SelfPlay = "selfplay",
    }

    /// What happened to a run.
    EventKind {
        /// A server took it up.
        Start = "start",
        /// It was paused.
        Pause = "pause",
        /// It was resumed.
        Resume = "resume",
        /// It was told to stop.
        Stop = "stop",
        /// A checkpoint was asked for.
        Checkpoint = "checkpoint",
        /// A generation was made champion without a match.
        Promote = "promote",
        /// An earlier champion was put back.
        Rollback = "rollback",
        /// Settings changed.
        Settings = "settings",
        /// An alarm was raised.
        Alarm = "alarm",
        /// Something was lost to damage, or was put right.
        Repair = "repair",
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
        /// 409: the worker belongs to another run, speaks a newer protocol or does not play the game.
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
        /// 422: the model's outputs are not finite. Repeating will not help.
        NotFinite = "not_finite",
        /// 500: the run's database is damaged. The server exits if a worker needs that part; try again after the repair.
        Damaged = "damaged",
    }
}

impl Verdict {
    /// Whether the candidate becomes the champion.
    pub fn promotes(self) -> bool {
        matches!(self, Self::Stronger | Self::Ahead)
    }
}
