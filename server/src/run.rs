//! A run that is being served: how it is opened, and the state that all routes share.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Context;
use parking_lot::{Mutex, RwLock};
use spar_model::{FileHash, Model, Shape};
use spar_protocol::{
    Config, Cores,
    api::{Allowance, Disk, ErrorCode, RunState},
};
use spar_search::{GameKind, Registry};

use crate::{
    Damaged, Plan, Processor,
    budget::Budget,
    control::Orders,
    error::{Refusal, Result, blocking, no_run_in},
    export::tensorboard::Tensorboard,
    faults::Faults,
    inference::Inference,
    memory::OwnMemory,
    monitor::Findings,
    play::{Adviser, Showcase},
    recovery::{Recovery, Scope},
    roster::Roster,
    run_dir::{Folder, Identity, RunDir, new_quarantine},
    store::{self, Store, Summary},
    write_whole,
};

/// A config, and what goes with it. These change together.
pub(crate) struct InForce {
    pub config: Config,
    pub revision: u32,
    pub allowance: Allowance,
}

pub(crate) struct Run {
    pub id: String,
    pub name: String,
    pub dir: RunDir,
    /// As it was when the run was opened.
    identity: Option<Identity>,
    /// Whether it is only looked at.
    pub is_view: bool,
    pub in_force: RwLock<Arc<InForce>>,
    pub game: GameKind,
    pub store: Store,
    pub roster: Roster,
    pub inference: Inference,
    /// Held from writing a generation's files until its row is in, so that no clean-up takes them for litter.
    pub publishing: tokio::sync::Mutex<()>,
    /// Held while a command is carried out.
    pub commanding: tokio::sync::Mutex<()>,
    /// Held while a deterministic run takes on its self-play worker.
    pub admitting: tokio::sync::Mutex<()>,
    pub orders: Mutex<Orders>,
    pub findings: Mutex<Findings>,
    pub faults: Faults,
    pub tensorboard: Tensorboard,
    pub adviser: Adviser,
    pub showcase: Showcase,
    pub budget: Option<Budget>,
    pub memory: OwnMemory,
}

impl Run {
    /// Creates or resumes the run. The caller holds the directory's lock.
    pub async fn open(plan: Plan, address: &str) -> anyhow::Result<Self> {
        let memory = OwnMemory::new(&plan);
        let Plan { config, game, processors, .. } = plan;
        let dir = RunDir::new(&plan.dir);
        let geometry = game.rules.geometry;
        let store = Store::open(&dir.database()).await?;
        let (model, parent) = plan.origin.unzip();
        let first = if plan.previous.is_some() {
            let notes = Recovery::run(&dir, &store, Scope::InUse(None), new_quarantine(dir.path())).await?;
            notes.iter().for_each(|note| tracing::warn!("{note}"));
            expect_fitting_weights(&dir, &store, &config.game, config.shape_bound(geometry)).await?;
            None
        } else {
            let model =
                model.unwrap_or_else(|| Model::untrained(&config.game, config.shape(geometry), config.seed));
            Some((dir.put(Folder::Models, &model.to_bytes())?, parent.as_ref()))
        };
        dir.remove_partial_files();
        // The file first: if a crash comes between the two, the next start takes the change up from it.
        if config.export.onnx {
            dir.make_onnx_folder()?;
        }
        if !plan.file_is_current {
            write_whole(&dir.config(), config.to_toml().as_bytes())?;
        }
        let about = format!(
            "spar {}, on {processors} with {} cores",
            env!("CARGO_PKG_VERSION"),
            Cores::new(None).total()
        );
        let revision = store.start(&config, address, &about, first).await?;
        let allowance = store::allowance(&mut *store.snapshot().await?, revision).await?;
        let inference = Inference::start(&config, geometry, &processors)?;
        let run = Self::new(dir, store, game, InForce { config, revision, allowance }, inference).await?;
        Ok(Self { budget: plan.time.map(|(start, time)| Budget::new(start, time)), memory, ..run })
    }

    /// Opens a run for reading alone.
    pub async fn view(path: &Path, registry: &Registry) -> anyhow::Result<Self> {
        let dir = RunDir::new(path).or_latest_stage();
        let store = dir.open_read_only().await?;
        let store = store.with_context(|| no_run_in(path))?;
        let config = store.config().await.map_err(|error| error.explain(dir.path()))?;
        let game = registry.get(&config.game)?;
        // No worker joins a view, so these two are never used.
        let inference = Inference::start(&config, game.rules.geometry, &Processor::Null.into())?;
        let in_force = InForce { revision: 0, allowance: Allowance::flat(config.replay.reuse), config };
        Ok(Self { is_view: true, ..Self::new(dir, store, game, in_force, inference).await? })
    }

    async fn new(
        dir: RunDir,
        store: Store,
        game: GameKind,
        in_force: InForce,
        inference: Inference,
    ) -> Result<Self> {
        Ok(Self {
            id: store.summary().await?.id,
            name: dir.name(),
            identity: dir.identity().map_err(Refusal::internal)?,
            faults: Faults::default(),
            is_view: false,
            in_force: RwLock::new(Arc::new(in_force)),
            roster: Roster::default(),
            publishing: tokio::sync::Mutex::default(),
            commanding: tokio::sync::Mutex::default(),
            admitting: tokio::sync::Mutex::default(),
            orders: Mutex::default(),
            findings: Mutex::default(),
            tensorboard: Tensorboard::new(dir.tensorboard()),
            adviser: Adviser::new(),
            showcase: Showcase::default(),
            budget: None,
            memory: OwnMemory::default(),
            dir,
            game,
            store,
            inference,
        })
    }

    pub fn in_force(&self) -> Arc<InForce> {
        self.in_force.read().clone()
    }

    /// Every model that is published fits within this.
    pub fn shape(&self) -> Shape {
        let largest = self.in_force().config.largest_shape(self.game.rules.geometry);
        self.memory.earlier_network.map_or(largest, |earlier| largest.covering(earlier))
    }

    pub fn lease_term(&self) -> Duration {
        Duration::from_secs_f64(self.in_force().config.server.lease_seconds)
    }

    pub fn is_out_of_time(&self) -> bool {
        self.budget.is_some_and(|budget| budget.seconds_left() <= 0.0)
    }

    /// None if the file system does not say.
    pub fn disk(&self) -> Option<Disk> {
        let free_bytes = self.dir.free_bytes()?;
        Some(Disk {
            free_bytes,
            is_low: free_bytes < self.in_force().config.retention.min_free_mb * 1_000_000,
        })
    }

    /// What was under way when self-play paused may use half of the reserve. The rest is for whoever cleans up.
    pub fn expect_room(&self) -> Result<()> {
        let megabytes = self.in_force().config.retention.min_free_mb;
        if self.disk().is_some_and(|disk| disk.free_bytes < megabytes * 500_000) {
            let message = format!("the server's disk is nearly full; retention.min_free_mb is {megabytes}");
            return Err(Refusal::new(ErrorCode::DiskFull, message));
        }
        Ok(())
    }

    pub async fn summary(&self) -> Result<Summary> {
        let mut summary = self.store.summary().await?;
        if self.is_out_of_time() {
            summary.state = RunState::Finished;
        }
        Ok(summary)
    }

    /// Writes the champion as ONNX, if the config asks for that and the file is not there yet.
    pub async fn export_champion(&self) -> Result<()> {
        let champion = self.store.summary().await?.champion;
        let (dir, path) = (self.dir.clone(), self.dir.onnx(champion.generation));
        if !self.in_force().config.export.onnx || path.exists() {
            return Ok(());
        }
        self.expect_in_place()?;
        blocking(move || Ok(write_whole(&path, &dir.model(champion.hash)?.to_onnx())?)).await
    }

    /// Fails, and ends the server, if the run's directory is no longer the one that it opened. Files are written by
    /// their paths, so they would otherwise go into whatever run has taken its place.
    pub fn expect_in_place(&self) -> Result<()> {
        if self.is_view || self.dir.identity().map_err(Refusal::internal)? == self.identity {
            return Ok(());
        }
        let moved = Refusal::internal(format!(
            "{}, or its run.sqlite or server.lock, was moved, replaced or deleted while it was being served; \
             start it again where it is now",
            self.dir.path().display()
        ));
        self.faults.note_fatal(moved.clone());
        Err(moved)
    }

    /// A stored file's bytes. If it turns out to be lost, the run is set to go on without it.
    pub async fn file(&self, folder: Folder, hash: FileHash) -> Result<Vec<u8>> {
        let read = || {
            let dir = self.dir.clone();
            blocking(move || Ok(dir.get_if_whole(folder, hash)?))
        };
        if let Some(bytes) = read().await? {
            return Ok(bytes);
        }
        let is_expected = self.store.expects_file(hash).await?;
        let is_expected = is_expected.ok_or_else(|| Refusal::not_found(format_args!("file {hash}")))?;
        if is_expected && !self.is_view {
            self.recover(hash).await?;
        }
        read().await?.ok_or_else(|| Refusal::stale(format!("file {hash} has been pruned or lost")))
    }

    async fn recover(&self, suspect: FileHash) -> Result<()> {
        let _publishing = self.publishing.lock().await;
        self.expect_in_place()?;
        self.dir.make_folders()?;
        let scope = Scope::InUse(Some(suspect));
        let recovered = Recovery::run(&self.dir, &self.store, scope, new_quarantine(self.dir.path())).await;
        if let Some(damage) = recovered.as_ref().err().filter(|error| error.is_damage()) {
            self.faults.note_fatal(damage.clone());
        }
        recovered?.iter().for_each(|note| tracing::warn!("{note}"));
        Ok(())
    }
}

/// Whole files that do not suit the config mean that the config is what was damaged.
async fn expect_fitting_weights(dir: &RunDir, store: &Store, game: &str, shape: Shape) -> anyhow::Result<()> {
    let summary = store.summary().await?;
    for model in [summary.head(), summary.champion] {
        let fits = dir.model(model.hash)?.expect_within(game, shape);
        fits.map_err(|why| Damaged::new(dir.path(), format!("generation {}: {why}", model.generation)))?;
    }
    Ok(())
}
