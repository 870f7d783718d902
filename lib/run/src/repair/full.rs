//! `spar repair`: saves what is intact from a damaged run, in place. Whatever it replaces is kept under `damaged/`.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use spar_config::Config;
use spar_model::FileHash;
use spar_search::Registry;

use super::{
    pages::Pages,
    rebuild::{RunId, rebuild},
    salvage, settings,
};
use crate::{
    audit::Audit,
    directory::{Folder, RunDir, new_quarantine, set_aside},
    error::no_run_in,
    reader::RunReader,
    recovery::{Recovery, Scope},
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
///
/// `is_token` says whether a file holds a valid token, whose format is not this crate's to know.
pub fn repair(path: &Path, registry: &Registry, is_token: impl Fn(&Path) -> bool) -> Result<Repair> {
    let dir = RunDir::new(path);
    ensure!(dir.has_run_files(), no_run_in(path));
    let _lock = dir.lock()?;
    dir.recall_code();
    let quarantine = new_quarantine(path);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let failed = || format!("cannot repair {}", path.display());
    let mut notes = runtime.block_on(mend(&dir, registry, &quarantine)).with_context(failed)?;
    if dir.token().exists() && !is_token(&dir.token()) {
        set_aside(&dir.token(), &quarantine).with_context(failed)?;
        notes.push("Lost: the token. The next start makes a new one, which the workers need.".into());
    }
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
    let geometry = dir.game(&config.game, registry)?.rules.geometry;
    let mut notes = Vec::new();
    if let Some(problem) = diagnose(dir, &config, registry).await? {
        notes = rebuild(dir, &config, registry, &problem, RunId::Renew, quarantine).await?;
    }
    let untrained = spar_interpreter::untrained(&config.game, config.shape(geometry), config.seed)?;
    let scope = Scope::Everything { untrained };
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

    Ok(notes)
}

/// Moves away the models whose generations' rows are lost, which retention would otherwise delete.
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
