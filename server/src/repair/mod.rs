//! `spar repair`: saves what is whole from a damaged run, in place. Whatever it replaces is kept under `damaged/`.

mod pages;
mod reconcile;
mod salvage;
mod settings;

use std::{
    collections::HashSet,
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use spar_model::{FileHash, Model};
use spar_protocol::{Config, Token};
use spar_search::Registry;

use self::pages::Pages;
use crate::{
    Audit, PartialDir, RunReader,
    error::no_run_in,
    recovery::{Recovery, Scope},
    run_dir::{Folder, RunDir, new_quarantine, set_aside},
    store::Store,
};

/// What a repair found and did.
#[derive(Debug, Default, Serialize)]
pub struct Repair {
    /// A sentence for each thing that was lost or put right. Empty if the run was whole.
    pub notes: Vec<String>,
    /// The folder with the files that were replaced, if any were.
    pub originals: Option<PathBuf>,
    /// The games that the run has now.
    pub games: u64,
    /// Its model files.
    pub models: u64,
}

/// Repairs the run in a directory, so that it passes its audit and can be resumed. A whole run is left as it is.
pub fn repair(path: &Path, registry: &Registry) -> Result<Repair> {
    let dir = RunDir::new(path);
    ensure!(dir.has_run_files(), no_run_in(path));
    let _lock = dir.lock()?;
    let quarantine = new_quarantine(path);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let notes = runtime.block_on(mend(&dir, registry, &quarantine));
    let notes = notes.with_context(|| format!("cannot repair {}", path.display()))?;
    let Audit { games, models, problems } = RunReader::open(path)?.audit(registry)?;
    ensure!(
        problems.is_empty(),
        "{} is still damaged: {}; restore a backup, or go on from a file in its models/ with `spar fork FILE --run NEW`",
        path.display(),
        problems[0]
    );
    Ok(Repair { notes, originals: quarantine.exists().then_some(quarantine), games, models })
}

async fn mend(dir: &RunDir, registry: &Registry, quarantine: &Path) -> Result<Vec<String>> {
    let config = settings::choose(dir, salvage::configs(&Pages::open(&dir.database())?), registry)?;
    let mut notes = Vec::new();
    if let Some(problem) = diagnose(dir, &config, registry).await? {
        notes = rebuild(dir, &config, registry, &problem, RunId::Renew, quarantine).await?;
    }
    let geometry = registry.get(&config.game)?.rules.geometry;
    let scope =
        Scope::Everything { untrained: Model::untrained(&config.game, config.shape(geometry), config.seed) };
    let store = Store::open(&dir.database()).await?;
    let recovered = Recovery::run(dir, &store, scope, quarantine.to_owned()).await;
    let named = store.wanted_models().await;
    store.close().await;
    let is_rebuilt = !notes.is_empty();
    notes.extend(recovered?);
    if is_rebuilt {
        notes.extend(set_unnamed_models_aside(dir, &named?, quarantine)?);
    }
    notes.extend(settings::mend_file(dir, &config, registry, quarantine)?);
    if dir.token().exists() && Token::read(&dir.token()).is_err() {
        set_aside(&dir.token(), quarantine)?;
        notes.push("Lost: the token. The next start makes a new one, which the workers need.".into());
    }
    Ok(notes)
}

/// Retention would delete the models of generations whose rows are lost.
fn set_unnamed_models_aside(
    dir: &RunDir,
    named: &HashSet<FileHash>,
    quarantine: &Path,
) -> Result<Option<String>> {
    let mut unnamed = dir.try_list(Folder::Models)?;
    unnamed.retain(|hash| !named.contains(hash));
    let folder = quarantine.join("models");
    for &hash in &unnamed {
        set_aside(&dir.file(Folder::Models, hash), &folder)?;
    }
    let note = format!(
        "{} model files that no generation names any more are in {}.",
        unnamed.len(),
        folder.display()
    );
    Ok((!unnamed.is_empty()).then_some(note))
}

/// The first thing that is wrong with the database, if anything is.
async fn diagnose(dir: &RunDir, config: &Config, registry: &Registry) -> Result<Option<String>> {
    let store = match Store::open_read_only(&dir.database()).await {
        Ok(Some(store)) => store,
        Ok(None) => return Ok(Some("run.sqlite is missing or empty".into())),
        Err(error) if error.is_damage() => return Ok(Some(error.to_string())),
        Err(error) => return Err(error.into()),
    };
    let mut problems = Audit::of_database(&store, &registry.get(&config.game)?.rules).await.problems;
    if store.config().await.is_ok_and(|stored| stored != *config) {
        problems.push("its config is not valid, or does not suit the run's weights".into());
    }
    for weights in store.weights().await.unwrap_or_default() {
        let saved =
            weights.checkpoint.and_then(|hash| dir.checkpoint(hash).ok()).map(|saved| saved.progress());
        if saved.is_some_and(|saved| (saved.step, saved.samples) != (weights.step, weights.samples)) {
            problems.push(format!("generation {} disagrees with its checkpoint", weights.generation));
        }
    }
    store.close().await;
    Ok(problems.into_iter().next())
}

/// Workers of the old id may have seen games and generations that are lost, and must then not join again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RunId {
    Renew,
    /// Unless games have been pruned, since the record that stops a worker from sending those again is not salvaged.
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

/// The run has a database at every moment, so that an interrupted repair can be repeated.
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
