//! A run that is training: the state that the workers' routes, the monitor and maintenance share.
//!
//! Its fields are private to this folder, in which each file holds the operations of one subject.

mod control;
mod directive;
mod files;
mod membership;
mod status;

use std::{sync::Arc, time::Duration};

use parking_lot::{Mutex, RwLock};
use spar_api::{Disk, RunState};
use spar_games::Rules;
use spar_memory::Workload;
use spar_model::Shape;
use spar_run::{
    DirIdentity, RunDir, RunPlan, StartedRun,
    store::{Store, Summary},
};

use super::{
    faults::Faults,
    locks::Locks,
    memory::ServerMemory,
    state::{ActiveConfig, ControlState, Findings},
    time_limit::TimeLimit,
    view::RunView,
};
use crate::{
    error::{HttpError, Result},
    export::tensorboard::Tensorboard,
    inference::{InferenceService, processors::Processors},
    workers::WorkerRegistry,
};

pub(crate) struct LiveRun {
    view: RunView,
    name: String,
    /// The directory's, when the run was opened.
    identity: Option<DirIdentity>,
    active: RwLock<Arc<ActiveConfig>>,
    control: Mutex<ControlState>,
    locks: Locks,
    workers: WorkerRegistry,
    inference: InferenceService,
    findings: Mutex<Findings>,
    faults: Faults,
    tensorboard: Tensorboard,
    time_limit: Option<TimeLimit>,
    memory: ServerMemory,
}

impl LiveRun {
    /// Creates or resumes the run, and starts the batcher. The caller holds the directory's lock.
    pub async fn open(
        plan: RunPlan,
        processors: &Processors,
        workload: Workload,
        time_limit: Option<TimeLimit>,
        address: &str,
    ) -> anyhow::Result<Self> {
        let memory = ServerMemory::new(&plan, workload);
        let StartedRun { store, revision, allowance } =
            StartedRun::start(&plan, &processors.to_string(), address).await?;
        let dir = RunDir::new(&plan.dir);
        let view = RunView::new(dir.clone(), store, plan.game, true).await;
        Ok(Self {
            view: view.map_err(|error| error.explain(dir.path()))?,
            name: dir.name(),
            identity: dir.identity()?,
            inference: InferenceService::start(&plan.config, plan.game.rules.geometry, processors)?,
            active: RwLock::new(Arc::new(ActiveConfig { config: plan.config, revision, allowance })),
            control: Mutex::default(),
            locks: Locks::default(),
            workers: WorkerRegistry::default(),
            findings: Mutex::default(),
            faults: Faults::default(),
            tensorboard: Tensorboard::new(dir.tensorboard()),
            time_limit,
            memory,
        })
    }

    pub fn view(&self) -> &RunView {
        &self.view
    }

    pub fn dir(&self) -> &RunDir {
        self.view.dir()
    }

    pub fn store(&self) -> &Store {
        self.view.store()
    }

    pub fn rules(&self) -> &Rules {
        &self.view.game().rules
    }

    pub fn workers(&self) -> &WorkerRegistry {
        &self.workers
    }

    pub fn inference(&self) -> &InferenceService {
        &self.inference
    }

    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    /// All that this process holds in memory.
    pub fn workload(&self) -> &Workload {
        &self.memory.workload
    }

    pub fn active_config(&self) -> Arc<ActiveConfig> {
        self.active.read().clone()
    }

    /// Every model that is published must fit within this.
    pub fn largest_shape(&self) -> Shape {
        let largest = self.active_config().config.largest_shape(self.rules().geometry);
        self.memory.earlier_network.map_or(largest, |earlier| largest.covering(earlier))
    }

    pub fn lease_term(&self) -> Duration {
        Duration::from_secs_f64(self.active_config().config.server.lease_seconds)
    }

    pub fn is_out_of_time(&self) -> bool {
        self.time_limit.is_some_and(|time_limit| time_limit.seconds_left() <= 0.0)
    }

    /// The stored summary, except that a run is finished as soon as its `--time` is over.
    pub async fn summary(&self) -> Result<Summary> {
        let mut summary = self.store().summary().await?;
        if self.is_out_of_time() {
            summary.state = RunState::Finished;
        }
        Ok(summary)
    }

    /// None if the file system does not report its free space.
    pub fn disk(&self) -> Option<Disk> {
        self.dir().disk(&self.active_config().config)
    }

    /// Fails if the disk is too full to store more.
    pub fn expect_room(&self) -> Result<()> {
        Ok(self.dir().expect_room(&self.active_config().config)?)
    }

    /// Fails, and ends the server, if the run's directory is no longer the one that it opened.
    pub fn expect_in_place(&self) -> Result<()> {
        if self.dir().identity().map_err(HttpError::internal)? == self.identity {
            return Ok(());
        }
        let moved = HttpError::from(self.dir().moved_error());
        self.faults.note_fatal(moved.clone());
        Err(moved)
    }
}
