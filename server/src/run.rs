//! A run that is being served: how it is opened, and the state that all routes share.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use parking_lot::{Mutex, RwLock};
use spar_model::{FileHash, Model, Shape};
use spar_protocol::{
    Config, Cores,
    api::{Allowance, Disk, ErrorCode, RunState},
};
use spar_search::{GameKind, Registry};

use crate::{
    Plan, Processor,
    budget::Budget,
    control::Orders,
    error::{Refusal, Result, blocking},
    export::tensorboard::Tensorboard,
    inference::Inference,
    memory::OwnMemory,
    monitor::Findings,
    play::{Adviser, Showcase},
    roster::Roster,
    run_dir::{Folder, RunDir},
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
        let (dir, shape) = (RunDir::new(&plan.dir), config.shape_bound(game.rules.geometry));
        ensure!(
            plan.previous.is_some() || dir.list(Folder::Checkpoints).is_empty(),
            "{} holds checkpoints, but its run.sqlite is missing or empty; restore it, or choose another --run",
            plan.dir.display()
        );
        let store = Store::open(&dir.database()).await?;
        let (model, parent) = plan.origin.unzip();
        let first = if plan.previous.is_some() {
            verify_files(&dir, &store, &config.game, shape).await.context("the run cannot be resumed")?;
            None
        } else {
            let model = model
                .unwrap_or_else(|| Model::untrained(&config.game, config.shape(shape.geometry), config.seed));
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
        let inference = Inference::start(&config, shape.geometry, &processors)?;
        let run = Self::new(dir, store, game, InForce { config, revision, allowance }, inference).await?;
        Ok(Self { budget: plan.time.map(|(start, time)| Budget::new(start, time)), memory, ..run })
    }

    /// Opens a run for reading alone.
    pub async fn view(path: &Path, registry: &Registry) -> anyhow::Result<Self> {
        let dir = RunDir::new(path).or_latest_stage();
        let store =
            if dir.database().exists() { Store::open_read_only(&dir.database()).await? } else { None };
        let store = store.with_context(|| format!("there is no run in {}", path.display()))?;
        let config = store.config().await?;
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
        blocking(move || Ok(write_whole(&path, &dir.model(champion.hash)?.to_onnx())?)).await
    }

    /// A stored file's bytes.
    pub async fn file(&self, folder: Folder, hash: FileHash) -> Result<Vec<u8>> {
        let dir = self.dir.clone();
        let read = blocking(move || match dir.get(folder, hash) {
            Err(_) if !dir.file(folder, hash).exists() => Ok(None),
            bytes => Ok(Some(bytes?)),
        });
        match (read.await?, folder) {
            (Some(bytes), _) => Ok(bytes),
            (None, Folder::Models) if self.store.was_pruned(hash).await? => {
                Err(Refusal::stale(format!("model {hash} has been pruned")))
            }
            (None, _) => Err(Refusal::not_found(format_args!("file {hash}"))),
        }
    }
}

/// Checks the files that the roles will ask for first, so that damage is reported once and by name.
async fn verify_files(dir: &RunDir, store: &Store, game: &str, shape: Shape) -> anyhow::Result<()> {
    let summary = store.summary().await?;
    for model in [summary.head(), summary.champion] {
        dir.model(model.hash)?
            .expect_within(game, shape)
            .with_context(|| format!("cannot use model {}", model.hash))?;
    }
    store.checkpoints().await?.first().map_or(Ok(()), |&hash| dir.checkpoint(hash).map(drop))
}
