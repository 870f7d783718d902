//! The training job: claiming its lease, and publishing generations under it.

use std::time::Duration;

use spar_api::{EventKind, Generation, Job, ModelRef, RunState, TrainingJob, WorkerId};
use sqlx::SqliteConnection;

use super::{
    Store, Summary, allowance,
    generations::{NewGeneration, checkpoint_of, insert},
    leases,
};
use crate::error::{Result, RunError};

/// The checkpoint before the newest stays too, for whoever is still reading it.
const KEPT_CHECKPOINTS: u32 = 2;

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
        return Err(RunError::stale(format!(
            "generation {parent} is not the newest; {} is",
            newest.generation
        )));
    }
    if new.progress.step <= newest.step || new.progress.samples <= newest.samples {
        return Err(RunError::invalid(format!(
            "the checkpoint has not got further than generation {parent}"
        )));
    }
    if new.report.has_diverged() {
        return Err(RunError::invalid("training has diverged; lower training.learning_rate and resume"));
    }
    let samples = new.progress.samples;
    let allowed = allowance(db, revision).await?.at(positions);
    if samples > allowed {
        return Err(RunError::stale(format!("{samples} samples exceed the reuse limit of {allowed}")));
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

    /// Fails if [`publish`](Self::publish) would. Call it before writing the files, so that a refused generation
    /// leaves none.
    pub async fn preflight(&self, parent: Generation, new: &NewGeneration) -> Result<()> {
        admit(&mut *self.snapshot().await?, parent, new).await.map(drop)
    }

    /// Appends a generation after `parent`, and forgets all but the latest checkpoints. If its network is larger than
    /// its parent's, `growth` is the text of the event that says so.
    pub async fn publish(
        &self,
        parent: Generation,
        new: &NewGeneration,
        growth: Option<&str>,
    ) -> Result<ModelRef> {
        let mut db = self.write().await?;
        let admitted = admit(&mut db, parent, new).await?;
        let generation = Generation(parent.0 + 1);
        if let Some(revision) = admitted {
            insert(&mut db, generation, new, revision, self.clock.seconds()).await?;
            if let Some(text) = growth {
                self.insert_event(&mut db, EventKind::Growth, text).await?;
            }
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
}
