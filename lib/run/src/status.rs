//! A run's status, from its directory alone.

use spar_api::{RunState, Status};
use spar_config::Config;

use crate::{directory::RunDir, error::Result, learning_alarms::learning_alarms, store::Store};

/// The status as the store has it. It lacks what only a running server knows, such as the workers and their rates.
pub async fn stored_status(dir: &RunDir, store: &Store, config: &Config) -> Result<Status> {
    let summary = store.summary().await?;
    let network = summary.network(dir);
    let status = summary.status(&dir.name(), config, store.clock.seconds());
    let is_stopped = status.state != RunState::Finished && !dir.is_served();
    // Whoever asks may be trying to find out what is damaged, and `spar check` tells them.
    let alarms = learning_alarms(store).await.unwrap_or_default();
    let reuse = store.reuse(status.generation).await.unwrap_or_default();
    let state = if is_stopped { RunState::Stopped } else { status.state };
    Ok(Status { state, network, reuse, alarms, ..status })
}
