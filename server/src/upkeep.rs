//! What the server does by itself: retention, watching the disk, and forgetting silent workers.

use std::{sync::Arc, time::Duration};

use crate::{
    error::{Result, blocking},
    run::Run,
    run_dir::Folder,
};

pub(crate) async fn keep(run: Arc<Run>) {
    // A crash may have come between pruning a row and removing its file.
    let (mut was_low, mut has_litter, mut was_failing) = (false, true, false);
    loop {
        run.roster.forget_the_silent();
        if let Some(disk) = run.disk().filter(|disk| disk.is_low != was_low) {
            was_low = disk.is_low;
            let free = disk.free_bytes / 1_000_000;
            if disk.is_low {
                tracing::warn!(
                    "self-play is paused: the disk has {free} MB free, and retention.min_free_mb is {}; \
                     make room, or set retention.games",
                    run.config.retention.min_free_mb
                );
            } else {
                tracing::info!("self-play goes on: the disk has {free} MB free");
            }
        }
        let pruned = prune(&run, &mut has_litter).await;
        if let (Err(error), false) = (&pruned, was_failing) {
            tracing::warn!("cannot prune: {error}");
        }
        was_failing = pruned.is_err();
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn prune(run: &Run, has_litter: &mut bool) -> Result<()> {
    let retention = &run.config.retention;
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
        let last_position = summary.positions - run.config.replay.window(summary.positions);
        // A long backlog is spread over many rounds, so that the other duties still get done.
        for _ in 0..20 {
            if !run.store.prune_games(last_game, last_position).await? {
                break;
            }
        }
    }
    Ok(())
}
