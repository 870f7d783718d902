//! What rank 0 tells the other ranks. They need no server, and hold nothing that rank 0 does not.

use serde::{Deserialize, Serialize};
use spar_config::Training;

use crate::{data::samples::Share, step::train_state::TrainingStep};

#[derive(Serialize, Deserialize)]
pub(super) enum Command<'a> {
    /// A keep-alive: there is nothing to do.
    Wait,
    /// Go on from this checkpoint, and say whether it fits in memory.
    Load(Training, &'a [u8]),
    /// Take a step with the others, on this shard of the batch.
    Step(TrainingStep, Share),
    /// Rank 0 leaves: at the run's end, or because it was stopped.
    Leave { has_finished: bool },
}

impl<'a> Command<'a> {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a command is plain data")
    }

    pub fn decode(bytes: &'a [u8]) -> postcard::Result<Self> {
        postcard::from_bytes(bytes)
    }
}
