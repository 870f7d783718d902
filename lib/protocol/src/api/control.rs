//! What people may do to a run while it trains.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{EventKind, Generation};

/// `POST /control`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "command", rename_all = "lowercase")]
pub enum Command {
    /// Saves the optimizer's steps, and idles every role.
    Pause,
    /// Ends a pause.
    Resume,
    /// Ends the run as a limit does: the last weights are published, gated and rated, and every role exits.
    Stop,
    /// Has the optimizer publish its steps now.
    Checkpoint,
    /// Makes a generation the champion, without a match.
    Promote {
        /// Which.
        generation: Generation,
        /// Whether training goes back to that generation's weights too.
        #[serde(default)]
        training: bool,
    },
    /// Undoes a promotion by hand, or else puts back the latest champion that is older than this one.
    Rollback {
        /// Whether training goes back to that champion's weights too.
        #[serde(default)]
        training: bool,
    },
    /// Changes settings, all or none.
    Set {
        /// Dotted keys, with values as `--set` takes them.
        settings: BTreeMap<String, String>,
    },
}

/// The answer to a [`Command`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    /// What was done, for people.
    pub message: String,
}

/// An entry of `GET /events`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    /// What sort of thing happened.
    pub kind: EventKind,
    /// For people.
    pub text: String,
    /// The run's clock.
    pub seconds: f64,
    /// The newest generation's steps.
    pub step: u64,
    /// In milliseconds since 1970.
    pub created_ms: u64,
}

/// An entry of `GET /settings`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Setting {
    /// Such as `replay.reuse`.
    pub key: String,
    /// As TOML.
    pub value: String,
    /// What it does.
    pub meaning: String,
    /// Its range, if it has one.
    pub allowed: Option<String>,
    /// Whether it can change while the run trains.
    pub live: bool,
}
