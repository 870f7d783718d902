//! What a server makes sure of after it has locked a run's directory, and before it writes anything there.

use anyhow::{Result, ensure};
use spar_search::Registry;

use crate::{
    Damaged, Plan,
    repair::{self, RunId},
    run_dir::RunDir,
    store::{Store, integrity},
};

/// Fails if the run is not as the plan found it, or is too damaged to train. Damage to its history alone is repaired.
pub(crate) async fn prepare(plan: &Plan) -> Result<()> {
    let dir = RunDir::new(&plan.dir);
    let explain = |error: crate::error::Refusal| error.explain(&plan.dir);
    let store = Store::open_read_only(&dir.database()).await.map_err(explain)?;
    let mut stored = None;
    let mut problems = Vec::new();
    if let Some(store) = store {
        let inspected = async {
            stored = Some(store.config().await?);
            integrity::check(&mut *store.snapshot().await?).await
        };
        let inspected = inspected.await;
        store.close().await;
        problems = inspected.map_err(explain)?;
    }
    // The plan was made without the lock, so another process may have come and gone since.
    ensure!(
        stored == plan.previous,
        "{} was changed by another process while this one was starting; give the command again",
        plan.dir.display()
    );
    if let Some(problem) = problems.iter().find(|problem| !problem.is_in_history) {
        return Err(Damaged::new(&plan.dir, &problem.text).into());
    }
    let (Some(problem), Some(config)) = (problems.first(), stored) else { return Ok(()) };
    let quarantine = dir.new_quarantine();
    tracing::warn!("repairing the run's history first; the old database goes to {}", quarantine.display());
    let notes =
        repair::rebuild(&dir, &config, &Registry::of(plan.game), &problem.text, RunId::Keep, &quarantine)
            .await;
    let notes = notes.map_err(|error| {
        Damaged::new(&plan.dir, format!("{}; repairing it failed: {error:#}", problem.text))
    })?;
    notes.iter().for_each(|note| tracing::warn!("{note}"));
    Ok(())
}
