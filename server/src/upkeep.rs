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
    loop {
        run.roster.forget_the_silent();
        pruning.note(prune(&run, &mut has_litter).await);
        stopping.note(run.hasten_stop().await);
        if run.expect_room().is_ok() {
            exporting.note(run.tensorboard.catch_up(&run.store).await);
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

    pub fn note(&mut self, result: Result<()>) {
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
        *has_litter |= run.store.prune_models(retention.generations).await?;
        if *has_litter {
            let _publishing = run.publishing.lock().await;
            let (kept, dir) = (run.store.kept_models().await?, run.dir.clone());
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
