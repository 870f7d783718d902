//! Reads a run from its directory, whether or not a server is writing it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use spar_api::{Generation, GenerationInfo, Ladder, MatchInfo, Status, frames::StoredGame};
use spar_config::Config;
use spar_model::Model;
use spar_search::{GameKind, Registry};
use tokio::runtime::Runtime;

use crate::{
    audit::Audit,
    backup,
    directory::{Folder, PartialDir, RunDir},
    error::{Damaged, RunError, no_run_in},
    status::stored_status,
    store::{GameCursor, GamePage, Store},
};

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
        Self::open_if_present(path)?.with_context(|| no_run_in(path))
    }

    /// The same, or None if the directory holds no run.
    pub fn open_if_present(path: &Path) -> Result<Option<Self>> {
        let dir = RunDir::new(path).or_latest_stage();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let Some(store) = runtime.block_on(Store::read_only_in(&dir))? else { return Ok(None) };
        let config = runtime.block_on(store.config()).map_err(|error| error.explain(dir.path()))?;
        Ok(Some(Self { dir, config, store, runtime }))
    }

    fn read<T>(&self, query: impl Future<Output = Result<T, RunError>>) -> Result<T> {
        self.runtime.block_on(query).map_err(|error| error.explain(self.dir.path()))
    }

    /// The config that was active last.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The game that it plays.
    pub fn game(&self, registry: &Registry) -> Result<GameKind> {
        self.dir.game(&self.config.game, registry)
    }

    /// The status as it is stored. Only a running server knows the workers, and whether the run is paused.
    pub fn stored_status(&self) -> Result<Status> {
        self.read(stored_status(&self.dir, &self.store, &self.config))
    }

    /// The champion's generation.
    pub fn champion(&self) -> Result<Generation> {
        Ok(self.read(self.store.summary())?.champion.generation)
    }

    /// A generation's model, or the champion's.
    pub fn model(&self, generation: Option<Generation>) -> Result<Model> {
        let summary = self.read(self.store.summary())?;
        let generation = generation.unwrap_or(summary.champion.generation);
        let found = self.read(self.store.generation(generation))?.with_context(|| {
            let dir = self.dir.path().display();
            let newest = summary.newest.generation;
            format!("{dir} has no generation {generation}; its newest is {newest}")
        })?;
        ensure!(
            !found.pruned,
            "the model of generation {generation} has been pruned (see retention.generations) or lost; choose another"
        );
        let model = self.dir.get_if_whole(Folder::Models, found.model)?.ok_or_else(|| {
            Damaged::new(
                self.dir.path(),
                format!("the model of generation {generation} is missing or does not match its hash"),
            )
        })?;
        Model::from_bytes(&model).with_context(|| format!("cannot use model {}", found.model))
    }

    /// Whether its newest generation has yet to play its gate match against the champion.
    pub fn is_ungated(&self) -> Result<bool> {
        Ok(self.read(self.store.summary())?.candidate().is_some())
    }

    /// Whether someone told it to stop during its last start, so that it may have finished short of its limits.
    pub fn was_told_to_stop(&self) -> Result<bool> {
        self.read(self.store.was_told_to_stop())
    }

    /// A generation's record.
    pub fn generation(&self, generation: Generation) -> Result<Option<GenerationInfo>> {
        self.read(self.store.generation(generation))
    }

    /// The trained generation that was published nearest to a time of the run's clock, among those that are kept.
    pub fn generation_near(&self, seconds: f64) -> Result<Option<GenerationInfo>> {
        self.read(self.store.generation_near(seconds))
    }

    /// How many of its games were imported, or copied from its parent.
    pub fn imported_games(&self) -> Result<u64> {
        self.read(self.store.imported_games())
    }

    /// The run's own directory.
    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// The latest finished matches, newest first.
    pub fn matches(&self, limit: u32) -> Result<Vec<MatchInfo>> {
        self.read(self.store.matches(limit))
    }

    /// The league: its ratings, its cross table and the latest upsets.
    pub fn ladder(&self) -> Result<Ladder> {
        self.read(self.store.ladder())
    }

    /// The games that are stored now, oldest first, read a page at a time.
    pub fn games(&self) -> Result<impl Iterator<Item = Result<StoredGame>>> {
        self.games_from(GameCursor::START)
    }

    /// The same, starting with the game that contains the run's position number `position + 1`. A damaged game
    /// gives a [`Damaged`] error, and the iteration continues after it.
    pub fn games_after(&self, position: u64) -> Result<impl Iterator<Item = Result<StoredGame>>> {
        self.games_from(GameCursor::after_position(position))
    }

    fn games_from(&self, mut cursor: GameCursor) -> Result<impl Iterator<Item = Result<StoredGame>>> {
        let last = self.read(self.store.summary())?.games;
        let mut has_more = true;
        let next_page = move || {
            if !has_more {
                return None;
            }
            let page = self.read(self.store.games_from(cursor, None));
            let GamePage { mut games, damage } = match page {
                Ok(page) => page,
                Err(error) => {
                    has_more = false;
                    return Some(vec![Err(error)]);
                }
            };
            games.retain(|game| game.index <= last);
            has_more = games.last().is_some_and(|game| game.index < last);
            cursor = games.last().map_or(cursor, GameCursor::after_game);
            let damage = damage.into_iter().map(|error| Err(error.explain(self.dir.path())));
            Some(damage.chain(games.into_iter().map(Ok)).collect())
        };
        Ok(std::iter::from_fn(next_page).flatten())
    }

    /// The address on this host of the run's server, if one is running.
    pub fn server_address(&self) -> Result<Option<String>> {
        let address = self.read(self.store.summary())?.address;
        // A tool that writes to the run holds the lock too, but has no address.
        Ok((!address.is_empty() && self.dir.is_served()).then_some(address))
    }

    /// Copies the run, as it is at one moment, to a new directory that appears only once it has passed its audit.
    /// The copy is a run with an id of its own. It goes without any weights that are lost, and a warning says so.
    pub fn copy_to(&self, to: &Path, registry: &Registry) -> Result<Audit> {
        let partial = PartialDir::beside(to)?;
        self.read(backup::copy(&self.dir, &self.store, &RunDir::new(partial.path())))?;
        let audit = Self::open(partial.path())?.audit(registry)?;
        if let Some(problem) = audit.problems.first() {
            return Err(Damaged::new(self.dir.path(), problem).into());
        }
        partial.finish()?;
        Ok(audit)
    }

    /// Checks every row and every file.
    pub fn audit(&self, registry: &Registry) -> Result<Audit> {
        let rules = self.game(registry)?.rules;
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
