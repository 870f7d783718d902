//! A run that is being served: the state that all routes share, and what it tells the workers.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use parking_lot::{Mutex, RwLock};
use spar_model::{FileHash, Model, Shape};
use spar_protocol::{
    Config, Cores,
    api::{Allowance, Directive, Disk, ErrorCode, Job, Rates, Role, RunState, Status, Strength, Verdict},
    config::Follow,
};
use spar_search::{GameKind, Registry};

use crate::{
    Engine, Plan,
    budget::Budget,
    control::Orders,
    error::{Refusal, Result, blocking},
    export::tensorboard::Tensorboard,
    inference::Inference,
    monitor::{self, Findings},
    play::{Player, Stage},
    roster::Roster,
    run_dir::{Folder, RunDir, write_whole},
    store::{self, Store, Summary},
};

/// A config, and what goes with it. These change together.
pub(crate) struct InForce {
    pub config: Config,
    pub revision: u32,
    pub allowance: Allowance,
}

pub(crate) struct Run {
    pub id: String,
    name: String,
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
    pub orders: Mutex<Orders>,
    pub findings: Mutex<Findings>,
    pub tensorboard: Tensorboard,
    pub player: Player,
    pub stage: Stage,
    budget: Option<Budget>,
}

impl Run {
    /// Creates or resumes the run. The caller holds the directory's lock.
    pub async fn open(plan: Plan, address: &str) -> anyhow::Result<Self> {
        let Plan { config, game, engines, .. } = plan;
        let (dir, shape) = (RunDir::new(&plan.dir), config.largest_shape(game.rules.geometry));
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
            "spar {}, on {engines} with {} cores",
            env!("CARGO_PKG_VERSION"),
            Cores::new(None).total()
        );
        let revision = store.start(&config, address, &about, first).await?;
        let allowance = store::allowance(&mut *store.snapshot().await?, revision).await?;
        let inference = Inference::start(&config, shape.geometry, &engines)?;
        let run = Self::new(dir, store, game, InForce { config, revision, allowance }, inference).await?;
        Ok(Self { budget: plan.time.map(|(start, time)| Budget::new(start, time)), ..run })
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
        let inference = Inference::start(&config, game.rules.geometry, &Engine::Null.into())?;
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
            orders: Mutex::default(),
            findings: Mutex::default(),
            tensorboard: Tensorboard::new(dir.tensorboard()),
            player: Player::new(),
            stage: Stage::default(),
            budget: None,
            dir,
            game,
            store,
            inference,
        })
    }

    pub fn in_force(&self) -> Arc<InForce> {
        self.in_force.read().clone()
    }

    /// Every model of the run fits within this.
    pub fn shape(&self) -> Shape {
        self.in_force().config.largest_shape(self.game.rules.geometry)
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

    pub async fn directive(&self, InForce { config, revision, allowance }: &InForce) -> Result<Directive> {
        let summary = self.summary().await?;
        let Orders { paused, stopping, checkpoint_after } = *self.orders.lock();
        // When the gate's verdict comes is a matter of timing.
        let is_trusted = config.deterministic || summary.verdict != Some(Verdict::Weaker);
        let follows_newest = config.selfplay.follow == Follow::Newest && is_trusted;
        let credit = allowance.at(summary.positions).saturating_sub(summary.newest.samples);
        let has_trained =
            summary.newest.positions == summary.positions || credit < config.training.batch_size as u64;
        let is_its_turn = !config.deterministic || has_trained;
        let enough_games = (1..=summary.games).contains(&config.stop.games);
        let has_room = self.disk().is_none_or(|disk| !disk.is_low);
        let wants_games = summary.state == RunState::Running
            && !enough_games
            && has_room
            && !paused
            && !stopping
            && is_its_turn;
        Ok(Directive {
            state: summary.state,
            config_revision: *revision,
            games: summary.games,
            positions: summary.positions,
            allowance: *allowance,
            newest: summary.newest.generation,
            selfplay: wants_games.then(|| if follows_newest { summary.head() } else { summary.champion }),
            to_rate: summary.to_rate().filter(|_| !paused),
            end_training: stopping
                || summary.strength.as_ref().is_some_and(|strength| is_goal(config, strength)),
            paused,
            checkpoint_after,
            training_time_used: self
                .budget
                .map(|budget| budget.training_time_used(self.roster.closing_seconds())),
            seconds_left: self.budget.map(|budget| budget.seconds_left()),
            inference_servers: self.roster.inference_fingerprint(),
            next_heartbeat_ms: self.roster.heartbeat_ms(),
        })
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

    pub async fn status(&self) -> Result<Status> {
        if self.is_view {
            return stored_status(&self.dir, &self.store, self.game.rules.name).await;
        }
        let status =
            self.summary().await?.status(&self.name, self.game.rules.name, self.store.clock.seconds());
        let workers = self.roster.live();
        let mut rates = Rates::default();
        for worker in workers.iter().filter(|worker| matches!(worker.role, Role::SelfPlay | Role::Optimizer))
        {
            rates.evaluations += worker.rates.evaluations;
            rates.cached += worker.rates.cached;
            rates.busy += worker.rates.busy;
            rates.games += worker.rates.games;
            rates.samples += worker.rates.samples;
        }
        let chief = self.store.holder(Job::Training).filter(|_| status.state == RunState::Running);
        let state = match (status.state, *self.orders.lock()) {
            (RunState::Running, Orders { stopping: true, .. }) => RunState::Finishing,
            (RunState::Running, Orders { paused: true, .. }) => RunState::Paused,
            (state, _) => state,
        };
        let Findings { alarms, bottleneck, devices } = self.findings.lock().clone();
        Ok(Status {
            state,
            alarms,
            bottleneck: bottleneck.filter(|_| state == RunState::Running),
            devices,
            ranks: chief.map_or(0, |chief| self.roster.ranks(chief)),
            disk: self.disk(),
            seconds_left: self.budget.map(|budget| budget.seconds_left()),
            rates,
            time: Some(self.roster.time_spent()),
            workers,
            ..status
        })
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

fn is_goal(config: &Config, strength: &Strength) -> bool {
    let (stop, games) = (&config.stop, 2 * u64::from(config.goal_pairs()));
    let versus = strength.against.iter().find(|versus| versus.name == stop.opponent && versus.games >= games);
    (stop.rating > 0.0 && strength.elo.is_some_and(|elo| elo.value >= stop.rating))
        || versus.and_then(|versus| versus.score).is_some_and(|score| score.value >= stop.score)
}

/// The status, for whoever is not the run's server.
pub(crate) async fn stored_status(dir: &RunDir, store: &Store, game: &str) -> Result<Status> {
    let status = store.summary().await?.status(&dir.name(), game, store.clock.seconds());
    let is_stopped = status.state != RunState::Finished && !dir.is_served();
    // Whoever asks may be trying to find out what is damaged, and `spar check` tells them.
    let alarms = monitor::learning_alarms(store).await.unwrap_or_default();
    Ok(Status { state: if is_stopped { RunState::Stopped } else { status.state }, alarms, ..status })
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
