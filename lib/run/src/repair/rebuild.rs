//! Replaces a damaged database by a new one that holds its intact rows.

use std::{
    fs::{self, File},
    path::Path,
};

use anyhow::{Context, Result};
use spar_config::Config;
use spar_search::Registry;

use super::{pages::Pages, reconcile, salvage};
use crate::{
    directory::{PartialDir, RunDir, set_aside},
    store::Store,
};

/// Whether a rebuilt run keeps its id. A new id shuts out the workers of the old one, which may have seen games and
/// generations that are now lost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RunId {
    Renew,
    /// It is renewed all the same if games have been pruned: the table that stops a worker from sending those again
    /// is not salvaged.
    Keep,
}

/// Replaces the database by a new one with its sound rows. The caller holds the directory's lock.
pub(crate) async fn rebuild(
    dir: &RunDir,
    config: &Config,
    registry: &Registry,
    problem: &str,
    id: RunId,
    quarantine: &Path,
) -> Result<Vec<String>> {
    let reason = format!("The database was rebuilt from its rows that are whole. It was damaged: {problem}.");
    let partial = PartialDir::beside(&dir.path().join("rebuilt"))?;
    let new = RunDir::new(partial.path());
    let store = Store::open(&new.database()).await?;
    let mut db = store.begin_bulk_load().await?;
    salvage::copy_rows(&Pages::open(&dir.database())?, &mut db, &registry.get(&config.game)?.rules).await?;
    let reconciled = reconcile::reconcile(&mut db, dir, config, &reason).await?;
    db.commit().await?;
    if id == RunId::Renew || reconciled.has_pruned_games {
        store.renew_id().await?;
    }
    store.close_as_one_file().await?;
    File::open(new.database())?.sync_all()?;
    let replaced = PartialDir::without_interruption(|| replace_database(dir, &new.database(), quarantine));
    replaced.context("cannot put the new database in place")?;
    Ok([reason].into_iter().chain(reconciled.notes).collect())
}

/// Swaps the files so that the run has a database at every moment, and an interrupted repair can be repeated.
fn replace_database(dir: &RunDir, new: &Path, quarantine: &Path) -> Result<()> {
    let old = dir.database();
    fs::create_dir_all(quarantine)?;
    if old.exists() {
        let kept = RunDir::new(quarantine).database();
        fs::hard_link(&old, &kept).or_else(|_| fs::copy(&old, &kept).map(drop))?;
    }
    for scratch in ["sqlite-wal", "sqlite-shm"] {
        set_aside(&old.with_extension(scratch), quarantine)?;
    }
    // The next start writes this again from the database.
    set_aside(&dir.tensorboard(), quarantine)?;
    fs::rename(new, &old)?;
    Ok(File::open(dir.path())?.sync_all()?)
}
