//! The rows behind a run's weights: which files they name, which of those are lost, and going back to earlier weights.

use spar_api::{Epoch, EventKind, Generation, Job, TrainingReport};
use spar_model::{FileHash, Progress};
use sqlx::FromRow;

use super::{NewGeneration, SampleCountRow, Store, allowance, from_json, generations, leases, parse_hash};
use crate::error::Result;

/// What has become of a generation's model file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ModelFile {
    Kept,
    /// Retention removed it.
    Pruned,
    /// It was found missing or damaged. The row has a `pruned_ms` of 0.
    Lost,
}

/// A generation, as far as its files are concerned.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StoredWeights {
    pub generation: Generation,
    pub model: FileHash,
    pub file: ModelFile,
    pub checkpoint: Option<FileHash>,
    pub step: u64,
    pub samples: u64,
    pub has_diverged: bool,
}

#[derive(FromRow)]
struct WeightsRow {
    number: u32,
    model: String,
    pruned_ms: Option<i64>,
    checkpoint: Option<String>,
    step: u64,
    samples: u64,
    report: String,
}

#[derive(FromRow)]
struct ProgressRow {
    step: u64,
    #[sqlx(flatten)]
    counts: SampleCountRow,
}

impl Store {
    /// Every generation, newest first.
    pub(crate) async fn weights(&self) -> Result<Vec<StoredWeights>> {
        let select = "SELECT number, model, pruned_ms, checkpoint, step, samples, report FROM generations ORDER BY number DESC";
        let rows: Vec<WeightsRow> = sqlx::query_as(select).fetch_all(self.readers()).await?;
        let weights = |WeightsRow { number, model, pruned_ms, checkpoint, step, samples, report }| {
            Ok(StoredWeights {
                generation: Generation(number),
                model: parse_hash(&model)?,
                file: match pruned_ms {
                    None => ModelFile::Kept,
                    Some(0) => ModelFile::Lost,
                    Some(_) => ModelFile::Pruned,
                },
                checkpoint: checkpoint.as_deref().map(parse_hash).transpose()?,
                step,
                samples,
                has_diverged: from_json::<TrainingReport>(&report)?.has_diverged(),
            })
        };
        rows.into_iter().map(weights).collect()
    }

    /// Whether a generation counts on this file, as its model or its checkpoint. None if none has ever named it.
    pub async fn expects_file(&self, hash: FileHash) -> Result<Option<bool>> {
        let select = "SELECT max(pruned_ms IS NULL OR checkpoint IS ?1) FROM generations WHERE ?1 IN (model, checkpoint)";
        Ok(sqlx::query_scalar(select).bind(hash.to_string()).fetch_one(self.readers()).await?)
    }

    /// Every champion so far, the present one first.
    pub(crate) async fn champions(&self) -> Result<Vec<Generation>> {
        let select = sqlx::query_scalar("SELECT generation FROM promotions ORDER BY id DESC");
        Ok(select.fetch_all(self.readers()).await?.into_iter().map(Generation).collect())
    }

    /// Records that these generations' models are lost, or that they are back.
    pub(crate) async fn mark_models(
        &self,
        generations: &[Generation],
        are_lost: bool,
        text: &str,
    ) -> Result<()> {
        let mut db = self.write().await?;
        for generation in generations {
            let update = sqlx::query("UPDATE generations SET pruned_ms = ? WHERE number = ?");
            update.bind(are_lost.then_some(0)).bind(generation.0).execute(&mut *db).await?;
        }
        self.insert_event(&mut db, EventKind::Repair, text).await?;
        Ok(db.commit().await?)
    }

    pub(crate) async fn forget_checkpoint(&self, generation: Generation) -> Result<()> {
        let update = sqlx::query("UPDATE generations SET checkpoint = NULL WHERE number = ?");
        update.bind(generation.0).execute(&self.writer).await?;
        Ok(())
    }

    /// The progress of a generation that takes up weights with so much progress behind them. Steps and samples
    /// count the work that a run has done, so they never fall, and they stay within the reuse limit.
    pub(crate) async fn progress_after_restoring(&self, source: Progress) -> Result<Progress> {
        let mut db = self.snapshot().await?;
        let select = "SELECT step, samples, config, (SELECT positions FROM run) AS positions FROM generations ORDER BY number DESC LIMIT 1";
        let ProgressRow { step, counts } = sqlx::query_as(select).fetch_one(&mut *db).await?;
        let SampleCountRow { config: revision, samples, positions } = counts;
        let allowed = allowance(&mut db, revision).await?.at(positions);
        db.commit().await?;
        let samples = source.samples.min(allowed).max(samples);
        let forfeited = source.forfeited.min(allowed.saturating_sub(samples));
        Ok(Progress { step: source.step.max(step), samples, forfeited, ..source })
    }

    /// Appends a generation that the server has made from earlier weights. Any optimizer must claim its job again.
    pub(crate) async fn append_restored(
        &self,
        [model, checkpoint]: [FileHash; 2],
        progress: Progress,
        kind: EventKind,
        text: &str,
    ) -> Result<Generation> {
        let mut db = self.write().await?;
        sqlx::query("UPDATE leases SET epoch = epoch + 1 WHERE job = 'training'").execute(&mut *db).await?;
        let epoch = leases::current(&mut db, Job::Training).await?.map_or(Epoch(0), |(epoch, _)| epoch);
        let select = sqlx::query_as("SELECT number, config FROM generations ORDER BY number DESC LIMIT 1");
        let (newest, revision): (u32, u32) = select.fetch_one(&mut *db).await?;
        let generation = Generation(newest + 1);
        let report = TrainingReport::default();
        let new = NewGeneration { model, checkpoint: Some(checkpoint), epoch, progress, report };
        generations::insert(&mut db, generation, &new, revision, self.clock.seconds()).await?;
        self.insert_event(&mut db, kind, text).await?;
        db.commit().await?;
        Ok(generation)
    }
}
