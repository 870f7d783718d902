//! The server's periodic tasks: retention, TensorBoard's file, and removing silent workers.

use std::{sync::Arc, time::Duration};

use crate::{error::Result, run::LiveRun};

pub(crate) async fn maintain(run: Arc<LiveRun>) {
    // A crash may have come between pruning a row and removing its file.
    let mut has_orphans = true;
    let [mut pruning, mut exporting, mut stopping] =
        ["prune", "write TensorBoard's file", "stop"].map(PeriodicTask::new);
    while run.faults().fatal().is_none() {
        run.workers().remove_silent();
        if run.expect_in_place().is_ok() {
            pruning.note(&run, prune(&run, &mut has_orphans).await);
        }
        stopping.note(&run, run.finish_without_absent_roles().await);
        if run.expect_room().and(run.expect_in_place()).is_ok() {
            exporting.note(&run, run.export_tensorboard().await);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Tracks the outcome of work that is repeated, so that a streak of failures is logged only once.
pub(crate) struct PeriodicTask {
    name: &'static str,
    is_failing: bool,
}

impl PeriodicTask {
    pub fn new(name: &'static str) -> Self {
        Self { name, is_failing: false }
    }

    pub fn note(&mut self, run: &LiveRun, result: Result<()>) {
        if let Err(damage) = &result
            && damage.is_damage()
        {
            run.faults().note_damage(format!("The server cannot {}: {damage}.", self.name));
        }
        if let Err(error) = &result
            && !self.is_failing
        {
            tracing::warn!("cannot {}: {error}", self.name);
        }
        self.is_failing = result.is_err();
    }
}

async fn prune(run: &LiveRun, has_orphans: &mut bool) -> Result<()> {
    let config = &run.active_config().config;
    let retention = &config.retention;
    if retention.generations > 0 {
        run.prune_models(retention.generations, has_orphans).await?;
    }
    if retention.games > 0 {
        let summary = run.store().summary().await?;
        let last_game = summary.games.saturating_sub(retention.games);
        let last_position = summary.positions - config.replay.window(summary.positions);
        // A long backlog is spread over many rounds, so that the other duties still get done.
        for _ in 0..20 {
            if !run.store().prune_games(last_game, last_position).await? {
                break;
            }
        }
    }
    Ok(())
}
