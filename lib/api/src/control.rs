//! The commands that control a run while it trains, and its log of events.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{EventKind, Generation};

/// The body of `POST /control`: a command to a run that is being served.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "command", rename_all = "lowercase")]
pub enum Command {
    /// Saves the optimizer's steps, and idles every role.
    Pause,
    /// Ends a pause.
    Resume,
    /// Ends the run cleanly: the last weights are published, gated and rated, and every role exits.
    Stop,
    /// Makes the optimizer publish a generation now.
    Checkpoint,
    /// Makes a generation the champion, without a match.
    Promote {
        /// The generation to promote.
        generation: Generation,
        /// Whether training goes back to that generation's weights too.
        #[serde(default)]
        training: bool,
    },
    /// Undoes a manual promotion. If there is none, it restores the latest champion that is older than this one.
    Rollback {
        /// Whether training goes back to that champion's weights too.
        #[serde(default)]
        training: bool,
    },
    /// Changes settings atomically: if one is refused, none changes.
    Set {
        /// Dotted keys, with values as `--set` takes them.
        settings: BTreeMap<String, String>,
    },
}

/// The acknowledgement of a [`Command`] that has been carried out.
#[doc(alias = "CommandResponse")]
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
    /// What happened, for people.
    pub text: String,
    /// When it happened, in seconds on the run's clock.
    pub seconds: f64,
    /// The optimizer steps behind the newest generation at that time.
    pub step: u64,
    /// When it happened, in milliseconds since 1970.
    pub created_ms: u64,
}
