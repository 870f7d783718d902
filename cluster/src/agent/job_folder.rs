//! The files in a job's folder, through which an agent and the job's supervisor communicate.

use std::{fs::File, path::Path};

use serde::{Deserialize, Serialize};

use super::state_files::load;
use crate::messages::Condition;

/// The job's [`JobSpec`](crate::messages::JobSpec).
pub(crate) const JOB: &str = "job.json";
/// Its [`JobState`], which the supervisor writes.
pub(crate) const STATE: &str = "state.json";
/// The supervisor holds a lock on this file for as long as it lives.
pub(crate) const LOCK: &str = "lock";
/// Creating this file asks the supervisor to stop the job.
pub(crate) const STOP: &str = "stop";
/// The standard error of the job and of its supervisor.
pub(crate) const LOG: &str = "log";

/// What a supervisor says of its job.
#[derive(Serialize, Deserialize)]
pub(crate) struct JobState {
    pub condition: Condition,
    pub restarts: u32,
}

pub(crate) fn is_running(folder: &Path) -> bool {
    File::open(folder.join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

pub(crate) fn state(folder: &Path) -> JobState {
    // In this order, because a supervisor writes its last state before it releases the lock.
    let is_running = is_running(folder);
    let saved = load(&folder.join(STATE)).ok().flatten();
    let saved = saved.unwrap_or(JobState { condition: Condition::Running, restarts: 0 });
    let has_ended = matches!(saved.condition, Condition::Finished | Condition::Stopped | Condition::Failed);
    if is_running || has_ended { saved } else { JobState { condition: Condition::Lost, ..saved } }
}
