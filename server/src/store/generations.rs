//! The chain of generations, and the training job that extends it.

use std::time::Duration;

use spar_model::{FileHash, Progress};
use spar_protocol::api::{
    Epoch, Generation, GenerationInfo, Job, ModelRef, RunState, TrainingJob, TrainingReport, WorkerId,
};
use sqlx::SqliteConnection;

use super::{Store, Summary, from_json, leases, now_ms, parse_hash, runs, signed, to_json};
use crate::error::{Refusal, Result};

/// The checkpoint before the newest stays too, for whoever is still reading it.
const KEPT_CHECKPOINTS: u32 = 2;

/// A generation whose files are already on disk.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NewGeneration {
    pub model: FileHash,
    pub checkpoint: Option<FileHash>,
    pub epoch: Epoch,
    pub progress: Progress,
    pub report: TrainingReport,
}

impl NewGeneration {
    pub(super) fn untrained(model: FileHash) -> Self {
        let (progress, report) = Default::default();
        Self { model, checkpoint: None, epoch: Epoch(0), progress, report }
    }
}

type Row = (u32, String, u64, u64, u64, u64, f64, u64, String, bool);

macro_rules! select_info {
    ($rest:literal) => {
        sqlx::query_as::<_, Row>(concat!(
            "SELECT number, model, step, samples, games, positions, seconds, created_ms, report, pruned_ms IS NOT NULL FROM generations ",
            $rest
        ))
    };
}

fn info(
    (number, model, step, samples, games, positions, seconds, created_ms, report, pruned): Row,
) -> Result<GenerationInfo> {
    let (model, report) = (parse_hash(&model)?, from_json(&report)?);
    Ok(GenerationInfo {
        generation: Generation(number),
        model,
        step,
        samples,
        games,
        positions,
        seconds,
        created_ms,
        report,
        pruned,
    })
}

pub(super) async fn newest(db: &mut SqliteConnection) -> Result<GenerationInfo> {
    info(select_info!("ORDER BY number DESC LIMIT 1").fetch_one(db).await?)
}

/// The generations below one, newest first.
pub(super) async fn before(
    db: &mut SqliteConnection,
    before: Option<u32>,
    limit: u32,
    only_gated: bool,
) -> Result<Vec<GenerationInfo>> {
    let select = select_info!(
        "WHERE number < ? AND (NOT ? OR EXISTS (SELECT * FROM promotions WHERE generation = number)
                               OR EXISTS (SELECT * FROM matches WHERE candidate = number AND verdict IS NOT NULL))
         ORDER BY number DESC LIMIT ?"
    );
    let select = select.bind(before.unwrap_or(u32::MAX)).bind(only_gated).bind(limit);
    select.fetch_all(db).await?.into_iter().map(info).collect()
}

async fn checkpoint_of(db: &mut SqliteConnection, generation: Generation) -> Result<Option<FileHash>> {
    let select =
        sqlx::query_scalar::<_, Option<String>>("SELECT checkpoint FROM generations WHERE number = ?");
    select.bind(generation.0).fetch_optional(db).await?.flatten().as_deref().map(parse_hash).transpose()
}

/// `revision` is that of the config under which it was trained.
pub(super) async fn insert(
    db: &mut SqliteConnection,
    number: Generation,
    new: &NewGeneration,
    revision: u32,
    seconds: f64,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO generations (number, model, checkpoint, epoch, config, step, samples, games, positions, report, created_ms, seconds)
         SELECT ?, ?, ?, ?, ?, ?, ?, games, positions, ?, ?, ? FROM run",
    )
    .bind(number.0)
    .bind(new.model.to_string())
    .bind(new.checkpoint.map(String::from))
    .bind(new.epoch.0)
    .bind(revision)
    .bind(signed(new.progress.step))
    .bind(signed(new.progress.samples))
    .bind(to_json(&new.report))
    .bind(now_ms())
    .bind(seconds)
    .execute(db)
    .await?;
    Ok(())
}

/// Fails unless `new` may follow `parent`. Returns the revision of the config that it was trained under, or None if
/// it already follows, because the request is a repeat.
async fn admit(db: &mut SqliteConnection, parent: Generation, new: &NewGeneration) -> Result<Option<u32>> {
    // An optimizer saves its steps before it takes up a new config, so they are judged by the one that it has.
    let holder = leases::check(db, Job::Training, new.epoch).await?;
    let select = sqlx::query_scalar("SELECT config FROM workers WHERE id = ?");
    let revision: u32 = select.bind(holder.0).fetch_one(&mut *db).await?;
    let Summary { newest, positions, .. } = Summary::read(db).await?;
    if newest.generation.0.checked_sub(1) == Some(parent.0)
        && checkpoint_of(db, newest.generation).await? == new.checkpoint
    {
        return Ok(None);
    }
    if newest.generation != parent {
        return Err(Refusal::stale(format!(
            "generation {parent} is not the newest; {} is",
            newest.generation
        )));
    }
    if new.progress.step <= newest.step || new.progress.samples <= newest.samples {
        return Err(Refusal::bad_request(format!(
            "the checkpoint has not got further than generation {parent}"
        )));
    }
    if new.report.has_diverged() {
        return Err(Refusal::bad_request("training has diverged; lower training.learning_rate and resume"));
    }
    let (samples, allowed) = (new.progress.samples, runs::allowance(db, revision).await?.at(positions));
    if samples > allowed {
        return Err(Refusal::stale(format!("{samples} samples exceed the reuse limit of {allowed}")));
    }
    Ok(Some(revision))
}

impl Store {
    /// Grants the training lease, unless another worker has it or training is over. A repeat gets the same epoch.
    pub async fn claim_training(&self, worker: WorkerId, term: Duration) -> Result<Option<TrainingJob>> {
        let mut db = self.write().await?;
        let summary = Summary::read(&mut db).await?;
        if summary.state != RunState::Running || !self.expiries.is_open_to(Job::Training, worker) {
            return Ok(None);
        }
        let epoch = match leases::current(&mut db, Job::Training).await? {
            Some((epoch, holder)) if holder == worker => epoch,
            _ => leases::grant(&mut db, Job::Training, worker).await?,
        };
        let checkpoint = checkpoint_of(&mut db, summary.newest.generation).await?;
        self.expiries.extend(Job::Training, worker, term);
        db.commit().await?;
        Ok(Some(TrainingJob { epoch, head: summary.head(), checkpoint }))
    }

    /// Says whether [`publish`](Self::publish) would refuse, so that a refused generation leaves no files.
    pub async fn preflight(&self, parent: Generation, new: &NewGeneration) -> Result<()> {
        admit(&mut *self.snapshot().await?, parent, new).await.map(drop)
    }

    /// Appends a generation to the chain, and lets go of old checkpoints.
    pub async fn publish(&self, parent: Generation, new: &NewGeneration) -> Result<ModelRef> {
        let mut db = self.write().await?;
        let admitted = admit(&mut db, parent, new).await?;
        let generation = Generation(parent.0 + 1);
        if let Some(revision) = admitted {
            insert(&mut db, generation, new, revision, self.clock.seconds()).await?;
            sqlx::query(
                "UPDATE generations SET checkpoint = NULL WHERE checkpoint IS NOT NULL AND number + ? <= ?",
            )
            .bind(KEPT_CHECKPOINTS)
            .bind(generation.0)
            .execute(&mut *db)
            .await?;
        }
        db.commit().await?;
        Ok(ModelRef { generation, hash: new.model })
    }

    /// The checkpoints that are kept, newest first.
    pub async fn checkpoints(&self) -> Result<Vec<FileHash>> {
        let select = "SELECT checkpoint FROM generations WHERE checkpoint IS NOT NULL ORDER BY number DESC";
        let hashes: Vec<String> = sqlx::query_scalar(select).fetch_all(self.readers()).await?;
        hashes.iter().map(|hash| parse_hash(hash)).collect()
    }

    pub async fn generation_near(&self, seconds: f64) -> Result<Option<GenerationInfo>> {
        let select = select_info!("WHERE pruned_ms IS NULL AND number > 0 ORDER BY abs(seconds - ?) LIMIT 1");
        select.bind(seconds).fetch_optional(self.readers()).await?.map(info).transpose()
    }

    pub async fn generation(&self, generation: Generation) -> Result<Option<GenerationInfo>> {
        select_info!("WHERE number = ?")
            .bind(generation.0)
            .fetch_optional(self.readers())
            .await?
            .map(info)
            .transpose()
    }
}
