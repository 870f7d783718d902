//! What the server does by itself: retention, TensorBoard's file, and forgetting silent workers.

use std::{sync::Arc, time::Duration};

use crate::{
    error::{Result, blocking},
    run::Run,
    run_dir::Folder,
};

pub(crate) async fn keep(run: Arc<Run>) {
    // A crash may have come between pruning a row and removing its file.
    let mut has_litter = true;
    let [mut pruning, mut exporting, mut stopping] =
        ["prune", "write TensorBoard's file", "stop"].map(Chore::new);
    while run.faults.fatal().is_none() {
        run.roster.forget_the_silent();
        if run.expect_in_place().is_ok() {
            pruning.note(&run, prune(&run, &mut has_litter).await);
        }
        stopping.note(&run, run.hasten_stop().await);
        if run.expect_room().and(run.expect_in_place()).is_ok() {
            exporting.note(&run, run.tensorboard.catch_up(&run.store).await);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Work that is tried again and again. A spell of failures is logged once.
pub(crate) struct Chore {
    name: &'static str,
    is_failing: bool,
}

impl Chore {
    pub fn new(name: &'static str) -> Self {
        Self { name, is_failing: false }
    }

    pub fn note(&mut self, run: &Run, result: Result<()>) {
        if let Some(damage) = result.as_ref().err().filter(|error| error.is_damage()) {
            run.faults.note_damage(format!("The server cannot {}: {damage}.", self.name));
        }
        if let (Err(error), false) = (&result, self.is_failing) {
            tracing::warn!("cannot {}: {error}", self.name);
        }
        self.is_failing = result.is_err();
    }
}

async fn prune(run: &Run, has_litter: &mut bool) -> Result<()> {
    let config = &run.in_force().config;
    let retention = &config.retention;
    if retention.generations > 0 {
        let _publishing = run.publishing.lock().await;
        *has_litter |= run.store.prune_models(retention.generations).await?;
        if *has_litter {
            let (kept, dir) = (run.store.wanted_models().await?, run.dir.clone());
            run.expect_in_place()?;
            *has_litter = !blocking(move || Ok(dir.keep_only(Folder::Models, &kept))).await?;
        }
    }
    if retention.games > 0 {
        let summary = run.store.summary().await?;
        let last_game = summary.games.saturating_sub(retention.games);
        let last_position = summary.positions - config.replay.window(summary.positions);
        // A long backlog is spread over many rounds, so that the other duties still get done.
        for _ in 0..20 {
            if !run.store.prune_games(last_game, last_position).await? {
                break;
            }
        }
    }
    Ok(())
}
