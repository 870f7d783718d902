//! Reads a run from its directory, whether or not a server is writing it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use spar_model::Model;
use spar_protocol::{
    Client, Config, Endpoint, Token,
    api::{Generation, GenerationInfo, MatchInfo, Status},
    frames::StoredGame,
};
use spar_search::Registry;
use tokio::runtime::Runtime;

use crate::{Audit, PartialDir, backup, run_dir::RunDir, status::stored_status, store::Store};

/// A read-only view of a run.
pub struct RunReader {
    dir: RunDir,
    config: Config,
    store: Store,
    runtime: Runtime,
}

impl RunReader {
    /// Opens the run in a directory, or the latest of its stages.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_if_present(path)?.with_context(|| format!("there is no run in {}", path.display()))
    }

    /// The same, or None if the directory holds no run.
    pub fn open_if_present(path: &Path) -> Result<Option<Self>> {
        let dir = RunDir::new(path).or_latest_stage();
        if !dir.database().exists() {
            return Ok(None);
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let Some(store) = runtime.block_on(Store::open_read_only(&dir.database()))? else { return Ok(None) };
        let config = runtime.block_on(store.config())?;
        Ok(Some(Self { dir, config, store, runtime }))
    }

    /// The config that was last in force.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The status: from the run's server if one answers, since only that knows the workers.
    pub fn status(&self) -> Result<Status> {
        let stored = self.runtime.block_on(stored_status(&self.dir, &self.store, &self.config))?;
        let Some(server) = self.server()? else { return Ok(stored) };
        let live = || Client::impatient(&server).ok()?.get::<Status>("status").ok();
        Ok(live().filter(|live| live.run == stored.run).unwrap_or(stored))
    }

    /// The champion's generation.
    pub fn champion(&self) -> Result<Generation> {
        Ok(self.runtime.block_on(self.store.summary())?.champion.generation)
    }

    /// A generation's model, or the champion's.
    pub fn model(&self, generation: Option<Generation>) -> Result<Model> {
        let summary = self.runtime.block_on(self.store.summary())?;
        let generation = generation.unwrap_or(summary.champion.generation);
        let found = self.runtime.block_on(self.store.generation(generation))?.with_context(|| {
            let (dir, newest) = (self.dir.path().display(), summary.newest.generation);
            format!("{dir} has no generation {generation}; its newest is {newest}")
        })?;
        ensure!(
            !found.pruned,
            "the model of generation {generation} has been pruned; see retention.generations"
        );
        self.dir.model(found.model)
    }

    /// A generation's record.
    pub fn generation(&self, generation: Generation) -> Result<Option<GenerationInfo>> {
        Ok(self.runtime.block_on(self.store.generation(generation))?)
    }

    /// The trained generation that was published nearest to a time of the run's clock, among those that are kept.
    pub fn generation_near(&self, seconds: f64) -> Result<Option<GenerationInfo>> {
        Ok(self.runtime.block_on(self.store.generation_near(seconds))?)
    }

    /// How many of its games were imported, or copied from its parent.
    pub fn imported_games(&self) -> Result<u64> {
        Ok(self.runtime.block_on(self.store.imported_games())?)
    }

    /// The run's own directory.
    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// The latest finished matches, newest first.
    pub fn matches(&self, limit: u32) -> Result<Vec<MatchInfo>> {
        Ok(self.runtime.block_on(self.store.matches(limit))?)
    }

    /// The games that are stored now, oldest first, read a page at a time.
    pub fn games(&self) -> Result<impl Iterator<Item = Result<StoredGame>>> {
        self.games_after(0)
    }

    /// The same, from those that reach beyond so many of the run's positions.
    pub fn games_after(&self, mut position: u64) -> Result<impl Iterator<Item = Result<StoredGame>>> {
        let last = self.runtime.block_on(self.store.summary())?.games;
        let mut page = Vec::new().into_iter();
        let next = move || {
            if page.len() == 0 {
                page = self.runtime.block_on(self.store.games_after(position))?.into_iter();
            }
            Ok(page
                .next()
                .filter(|game: &StoredGame| game.index <= last)
                .inspect(|game| position = game.position_end))
        };
        Ok(std::iter::repeat_with(next).map_while(Result::transpose))
    }

    /// The address of the run's server, if one is running, with any token that it made.
    pub fn server(&self) -> Result<Option<Endpoint>> {
        let address = self.runtime.block_on(self.store.summary())?.address.parse::<Endpoint>();
        let server = address.ok().filter(|_| self.dir.is_served());
        Ok(server.map(|server| server.with_token(Token::read(&self.dir.token()).ok())))
    }

    /// Copies the run, as it is at one moment, to a new directory that appears only once it has passed its audit.
    /// The copy is a run with an id of its own.
    pub fn copy_to(&self, to: &Path, registry: &Registry) -> Result<Audit> {
        let partial = PartialDir::beside(to)?;
        self.runtime.block_on(backup::copy(&self.dir, &self.store, &RunDir::new(partial.path())))?;
        backup::finish(partial, registry)
    }

    /// Checks every row and every file.
    pub fn audit(&self, registry: &Registry) -> Result<Audit> {
        let rules = registry.get(&self.config.game)?.rules;
        Ok(self.runtime.block_on(Audit::run(
            &self.dir,
            &self.store,
            &rules,
            self.config.shape_bound(rules.geometry),
        )))
    }
}

impl Drop for RunReader {
    fn drop(&mut self) {
        self.runtime.block_on(self.store.close());
    }
}
