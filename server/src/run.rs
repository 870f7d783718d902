//! A run that is being served: the state that all routes share, and what it tells the workers.

use std::time::Duration;

use anyhow::{Context, ensure};
use spar_model::{FileHash, Model, Shape};
use spar_protocol::{
    Config,
    api::{Allowance, Directive, Disk, ErrorCode, Job, Rates, Role, RunState, Status, Strength, Verdict},
    config::Follow,
};
use spar_search::GameKind;

use crate::{
    Plan,
    budget::Budget,
    error::{Refusal, Result, blocking},
    inference::Inference,
    roster::Roster,
    run_dir::{Folder, RunDir, write_whole},
    store::{self, Store, Summary},
};

pub(crate) struct Run {
    pub id: String,
    pub dir: RunDir,
    pub config: Config,
    pub config_revision: u32,
    allowance: Allowance,
    pub game: GameKind,
    pub store: Store,
    pub roster: Roster,
    pub inference: Inference,
    /// Held from writing a generation's files until its row is in, so that no clean-up takes them for litter.
    pub publishing: tokio::sync::Mutex<()>,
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
        let untrained = if plan.previous.is_some() {
            verify_files(&dir, &store, &config.game, shape).await.context("the run cannot be resumed")?;
            None
        } else {
            Some(dir.put(
                Folder::Models,
                &Model::untrained(&config.game, config.shape(shape.geometry), config.seed).to_bytes(),
            )?)
        };
        dir.remove_partial_files();
        // The file first: if a crash comes between the two, the next start takes the change up from it.
        if config.export.onnx {
            dir.make_onnx_folder()?;
        }
        if !plan.file_is_current {
            write_whole(&dir.config(), config.to_toml().as_bytes())?;
        }
        let config_revision = store.start(&config, address, untrained).await?;

        Ok(Self {
            id: store.summary().await?.id,
            allowance: store::allowance(&mut *store.snapshot().await?, config_revision).await?,
            inference: Inference::start(&config, shape.geometry, &engines)?,
            budget: plan.time.map(|(start, time)| Budget::new(start, time)),
            roster: Roster::default(),
            publishing: tokio::sync::Mutex::default(),
            dir,
            config,
            config_revision,
            game,
            store,
        })
    }

    /// Every model of the run fits within this.
    pub fn shape(&self) -> Shape {
        self.config.largest_shape(self.game.rules.geometry)
    }

    pub fn lease_term(&self) -> Duration {
        Duration::from_secs_f64(self.config.server.lease_seconds)
    }

    pub fn is_out_of_time(&self) -> bool {
        self.budget.is_some_and(|budget| budget.seconds_left() <= 0.0)
    }

    /// None if the file system does not say.
    pub fn disk(&self) -> Option<Disk> {
        let free_bytes = self.dir.free_bytes()?;
        Some(Disk { free_bytes, is_low: free_bytes < self.config.retention.min_free_mb * 1_000_000 })
    }

    /// What was under way when self-play paused may use half of the reserve. The rest is for whoever cleans up.
    pub fn expect_room(&self) -> Result<()> {
        let megabytes = self.config.retention.min_free_mb;
        if self.disk().is_some_and(|disk| disk.free_bytes < megabytes * 500_000) {
            let message = format!("the server's disk is nearly full; retention.min_free_mb is {megabytes}");
            return Err(Refusal::new(ErrorCode::DiskFull, message));
        }
        Ok(())
    }

    async fn summary(&self) -> Result<Summary> {
        let mut summary = self.store.summary().await?;
        if self.is_out_of_time() {
            summary.state = RunState::Finished;
        }
        Ok(summary)
    }

    pub async fn directive(&self) -> Result<Directive> {
        let summary = self.summary().await?;
        let follows_newest =
            self.config.selfplay.follow == Follow::Newest && summary.verdict != Some(Verdict::Weaker);
        let enough_games = (1..=summary.games).contains(&self.config.stop.games);
        let has_room = self.disk().is_none_or(|disk| !disk.is_low);
        let wants_games = summary.state == RunState::Running && !enough_games && has_room;
        Ok(Directive {
            state: summary.state,
            config_revision: self.config_revision,
            games: summary.games,
            positions: summary.positions,
            allowance: self.allowance,
            newest: summary.newest.generation,
            selfplay: wants_games.then(|| if follows_newest { summary.head() } else { summary.champion }),
            to_rate: summary.to_rate(),
            goal_reached: summary.strength.as_ref().is_some_and(|strength| self.is_goal(strength)),
            training_time_used: self
                .budget
                .map(|budget| budget.training_time_used(self.roster.closing_seconds())),
            seconds_left: self.budget.map(|budget| budget.seconds_left()),
            inference_servers: self.roster.inference_fingerprint(),
            next_heartbeat_ms: self.roster.heartbeat_ms(),
        })
    }

    fn is_goal(&self, strength: &Strength) -> bool {
        let stop = &self.config.stop;
        let score = strength
            .against
            .iter()
            .find(|versus| {
                versus.name == stop.opponent && versus.games >= 2 * u64::from(self.config.goal_pairs())
            })
            .and_then(|versus| versus.score);
        (stop.rating > 0.0 && strength.elo.is_some_and(|elo| elo.value >= stop.rating))
            || score.is_some_and(|score| score.value >= stop.score)
    }

    /// Writes the champion as ONNX, if the config asks for that and the file is not there yet.
    pub async fn export_champion(&self) -> Result<()> {
        let champion = self.store.summary().await?.champion;
        let (dir, path) = (self.dir.clone(), self.dir.onnx(champion.generation));
        if !self.config.export.onnx || path.exists() {
            return Ok(());
        }
        blocking(move || Ok(write_whole(&path, &dir.model(champion.hash)?.to_onnx())?)).await
    }

    pub async fn status(&self) -> Result<Status> {
        let status = self.summary().await?.status(&self.config.game);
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
        Ok(Status {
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
