//! The `generations` table: one row for each published model.

use spar_api::{Epoch, Generation, GenerationInfo, TrainingReport};
use spar_model::{FileHash, Progress};
use sqlx::{FromRow, SqliteConnection};

use super::{Store, from_json, now_ms, parse_hash, signed, to_json};
use crate::error::Result;

/// A generation whose files are already on disk.
#[derive(Clone, Copy, Debug)]
pub struct NewGeneration {
    /// The hash of its model file.
    pub model: FileHash,
    /// The hash of its checkpoint file. Generation 0 has none.
    pub checkpoint: Option<FileHash>,
    /// The training lease under which it was made.
    pub epoch: Epoch,
    /// The steps and samples behind it.
    pub progress: Progress,
    /// Its losses and learning rate.
    pub report: TrainingReport,
}

impl NewGeneration {
    pub(super) fn untrained(model: FileHash) -> Self {
        Self {
            model,
            checkpoint: None,
            epoch: Epoch(0),
            progress: Progress::default(),
            report: TrainingReport::default(),
        }
    }
}

/// How many samples a generation had trained on, and what decides how many it was allowed.
#[derive(FromRow)]
pub(crate) struct SampleCountRow {
    /// The revision of its config.
    pub config: u32,
    pub samples: u64,
    pub positions: u64,
}

#[derive(FromRow)]
struct GenerationRow {
    number: u32,
    model: String,
    step: u64,
    samples: u64,
    games: u64,
    positions: u64,
    seconds: f64,
    created_ms: u64,
    report: String,
    pruned: bool,
}

macro_rules! select_info {
    ($rest:literal) => {
        sqlx::query_as::<_, GenerationRow>(concat!(
            "SELECT number, model, step, samples, games, positions, seconds, created_ms, report, pruned_ms IS NOT NULL AS pruned FROM generations ",
            $rest
        ))
    };
}

fn info(row: GenerationRow) -> Result<GenerationInfo> {
    Ok(GenerationInfo {
        generation: Generation(row.number),
        model: parse_hash(&row.model)?,
        step: row.step,
        samples: row.samples,
        games: row.games,
        positions: row.positions,
        seconds: row.seconds,
        created_ms: row.created_ms,
        report: from_json(&row.report)?,
        pruned: row.pruned,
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

pub(super) async fn checkpoint_of(
    db: &mut SqliteConnection,
    generation: Generation,
) -> Result<Option<FileHash>> {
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

impl Store {
    /// The checkpoints that are kept, newest first.
    pub async fn checkpoints(&self) -> Result<Vec<FileHash>> {
        let select = "SELECT checkpoint FROM generations WHERE checkpoint IS NOT NULL ORDER BY number DESC";
        let hashes: Vec<String> = sqlx::query_scalar(select).fetch_all(self.readers()).await?;
        hashes.iter().map(|hash| parse_hash(hash)).collect()
    }

    /// The unpruned, trained generation that was published nearest to this time on the run's clock.
    pub async fn generation_near(&self, seconds: f64) -> Result<Option<GenerationInfo>> {
        let select = select_info!("WHERE pruned_ms IS NULL AND number > 0 ORDER BY abs(seconds - ?) LIMIT 1");
        select.bind(seconds).fetch_optional(self.readers()).await?.map(info).transpose()
    }

    /// A generation's row, if it exists.
    pub async fn generation(&self, generation: Generation) -> Result<Option<GenerationInfo>> {
        select_info!("WHERE number = ?")
            .bind(generation.0)
            .fetch_optional(self.readers())
            .await?
            .map(info)
            .transpose()
    }
}
