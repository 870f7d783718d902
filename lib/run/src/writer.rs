//! Writes to a run that no server is serving: what a fork, a new stage and an import need.

use std::fs::File;

use anyhow::Result;
use spar_api::{Stored, frames::ImportedGame};
use spar_config::ConfigError;
use spar_memory::Workload;
use tokio::runtime::Runtime;

use crate::{
    directory::{DirIdentity, RunDir},
    error::RunError,
    import::in_batches,
    plan::{Host, RunPlan},
    start::StartedRun,
    store::{CheckedGame, Store},
};

/// A run that is open for writing. It holds the same lock as a server, and records a start as a server does.
pub struct RunWriter {
    plan: RunPlan,
    dir: RunDir,
    identity: Option<DirIdentity>,
    store: Store,
    runtime: Runtime,
    _lock: File,
}

impl RunWriter {
    /// Fails if this process lacks the memory to store the run.
    pub(crate) fn expect_memory(plan: &RunPlan) -> Result<(), ConfigError> {
        plan.expect_memory(&Workload { stores_run: true, ..Workload::idle()? })
    }

    /// Locks the directory, and creates or resumes the run.
    pub fn open(plan: RunPlan, host: &Host) -> Result<Self> {
        Self::expect_memory(&plan)?;
        let dir = RunDir::new(&plan.dir);
        let _lock = dir.lock()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let StartedRun { store, .. } = runtime.block_on(StartedRun::start(&plan, &host.devices, ""))?;
        Ok(Self { identity: dir.identity()?, plan, dir, store, runtime, _lock })
    }

    /// Validates and stores games, a batch in each transaction. Games that the run already has are skipped.
    pub fn import(&self, games: impl Iterator<Item = Result<ImportedGame>>) -> Result<Stored> {
        in_batches(games, |batch| self.import_batch(batch).map_err(|error| error.explain(self.dir.path())))
    }

    fn import_batch(&self, games: &[ImportedGame]) -> Result<Stored, RunError> {
        self.dir.expect_room(&self.plan.config)?;
        let checked = games.iter().map(|game| CheckedGame::imported(game, &self.plan.game.rules));
        self.runtime.block_on(self.store.add_games(checked.collect::<Result<_, _>>()?))
    }

    /// How many games the run has ever stored.
    pub(crate) fn game_count(&self) -> Result<u64> {
        let summary = self.runtime.block_on(self.store.summary());
        Ok(summary.map_err(|error| error.explain(self.dir.path()))?.games)
    }

    /// Closes the database and releases the lock. Fails if the directory was moved or replaced meanwhile.
    pub fn close(self) -> Result<()> {
        if self.dir.identity()? != self.identity {
            return Err(self.dir.moved_error().into());
        }
        Ok(())
    }
}

impl Drop for RunWriter {
    fn drop(&mut self) {
        self.runtime.block_on(self.store.close());
    }
}
