//! A run as the routes for people see it: training in this process, or only open for reading.

use std::{path::Path, sync::Arc};

use anyhow::Context;
use spar_api::{Command, Role, Status, Work};
use spar_config::Config;
use spar_games::Rules;
use spar_model::FileHash;
use spar_run::{Folder, RunDir, no_run_in, store::Store, stored_status};
use spar_search::Registry;

use super::{live::LiveRun, view::RunView};
use crate::error::{HttpError, Result};

#[derive(Clone)]
pub(crate) enum ServedRun {
    Live(Arc<LiveRun>),
    /// With the config that was active when it was opened.
    ReadOnly {
        view: Arc<RunView>,
        config: Arc<Config>,
    },
}

impl ServedRun {
    /// Opens the run in a directory, or the latest of its stages, without writing to it.
    pub async fn read_only(path: &Path, registry: &Registry) -> anyhow::Result<Self> {
        let dir = RunDir::new(path).or_latest_stage();
        let store = Store::read_only_in(&dir).await?.with_context(|| no_run_in(path))?;
        let config = store.config().await.map_err(|error| error.explain(dir.path()))?;
        let game = dir.game(&config.game, registry)?;
        let view = RunView::new(dir, store, game, false).await?;
        Ok(Self::ReadOnly { view: Arc::new(view), config: Arc::new(config) })
    }

    pub fn view(&self) -> &RunView {
        match self {
            Self::Live(run) => run.view(),
            Self::ReadOnly { view, .. } => view,
        }
    }

    pub fn store(&self) -> &Store {
        self.view().store()
    }

    pub fn rules(&self) -> &Rules {
        &self.view().game().rules
    }

    pub fn config(&self) -> Config {
        match self {
            Self::Live(run) => run.active_config().config.clone(),
            Self::ReadOnly { config, .. } => Config::clone(config),
        }
    }

    pub async fn status(&self) -> Result<Status> {
        match self {
            Self::Live(run) => run.status().await,
            Self::ReadOnly { view, config } => Ok(stored_status(view.dir(), view.store(), config).await?),
        }
    }

    /// What a role has done since this server started.
    pub fn work(&self, role: Role) -> Work {
        match self {
            Self::Live(run) => run.workers().work(role),
            Self::ReadOnly { .. } => Work::default(),
        }
    }

    pub async fn model_file(&self, hash: FileHash) -> Result<Vec<u8>> {
        match self {
            Self::Live(run) => run.file(Folder::Models, hash).await,
            Self::ReadOnly { view, .. } => view.file(Folder::Models, hash, async { Ok(()) }).await,
        }
    }

    /// Executes a command, and returns a sentence on what it did.
    pub async fn execute(&self, command: Command) -> Result<String> {
        match self {
            Self::Live(run) => run.execute(command).await,
            Self::ReadOnly { .. } => {
                Err(HttpError::stale("this dashboard only shows the run; start it with spar train"))
            }
        }
    }
}
