//! The check that comes after a run's directory is locked and before anything is written there. It repairs damage
//! that is confined to the history tables (matches, ratings, events and readings), which training can do without.

use std::path::Path;

use anyhow::{Result, ensure};
use spar_config::Config;
use spar_search::Registry;

use super::rebuild::{RunId, rebuild};
use crate::{
    directory::{RunDir, new_quarantine},
    error::{Damaged, RunError},
    plan::RunPlan,
    store::{
        Store,
        integrity::{self, Problem},
    },
};

/// A run's stored config, and what is wrong with its database.
struct Inspection {
    config: Config,
    problems: Vec<Problem>,
}

/// Fails if the run is not as the plan found it, or is too damaged to train. Damage to its history alone is repaired.
pub(crate) async fn check_before_start(plan: &RunPlan) -> Result<()> {
    let dir = RunDir::new(&plan.dir);
    let inspection = inspect(&dir).await?;
    // The plan was made without the lock, so another process may have come and gone since.
    ensure!(
        inspection.as_ref().map(|found| &found.config) == plan.previous.as_ref(),
        "{} was changed by another process while this one was starting; give the command again",
        plan.dir.display()
    );
    mend_history(&dir, inspection, &Registry::of(plan.game)).await
}

/// Repairs the run in a directory as a start would: only if the damage lies in its history alone.
pub fn repair_history(path: &Path, registry: &Registry) -> Result<()> {
    let dir = RunDir::new(path);
    let _lock = dir.lock()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { mend_history(&dir, inspect(&dir).await?, registry).await })
}

/// None if there is no run yet.
async fn inspect(dir: &RunDir) -> Result<Option<Inspection>> {
    let Some(store) = Store::read_only_in(dir).await? else { return Ok(None) };
    let inspection = async {
        let config = store.config().await?;
        let problems = integrity::check(&mut *store.snapshot().await?).await?;
        Ok(Some(Inspection { config, problems }))
    };
    let inspection = inspection.await;
    store.close().await;
    inspection.map_err(|error: RunError| error.explain(dir.path()))
}

async fn mend_history(dir: &RunDir, inspection: Option<Inspection>, registry: &Registry) -> Result<()> {
    let Some(Inspection { config, problems }) = inspection else { return Ok(()) };
    if let Some(problem) = problems.iter().find(|problem| !problem.is_in_history) {
        return Err(Damaged::new(dir.path(), &problem.text).into());
    }
    let Some(Problem { text, .. }) = problems.first() else { return Ok(()) };
    let quarantine = new_quarantine(dir.path());
    tracing::warn!("repairing the run's history first; the old database goes to {}", quarantine.display());
    let notes = rebuild(dir, &config, registry, text, RunId::Keep, &quarantine).await;
    let notes =
        notes.map_err(|error| Damaged::new(dir.path(), format!("{text}; repairing it failed: {error:#}")))?;
    for note in notes {
        tracing::warn!("{note}");
    }
    Ok(())
}
