//! Leases on the jobs that only one worker may do at a time. Each grant has a new epoch, which is a fencing token:
//! the epoch in the database decides who may write, and the expiry in memory only decides who may claim.
//!
//! A server that has just started knows of no live holder, so a restarted run never waits for a dead one.

use std::time::Duration;

use spar_api::{Epoch, Job, WorkerId};
use sqlx::SqliteConnection;

use super::{Store, workers};
use crate::error::{Result, RunError};

pub(super) async fn current(db: &mut SqliteConnection, job: Job) -> Result<Option<(Epoch, WorkerId)>> {
    let row: Option<(u32, u32)> = sqlx::query_as("SELECT epoch, holder FROM leases WHERE job = ?")
        .bind(job.as_str())
        .fetch_optional(db)
        .await?;
    Ok(row.map(|(epoch, holder)| (Epoch(epoch), WorkerId(holder))))
}

/// Fails unless `epoch` is the current one. Call it in the same transaction as the write that it guards.
pub(super) async fn check(db: &mut SqliteConnection, job: Job, epoch: Epoch) -> Result<WorkerId> {
    match current(db, job).await? {
        Some((current, holder)) if current == epoch => Ok(holder),
        _ => Err(RunError::stale(format!("epoch {epoch} does not hold the {job} lease"))),
    }
}

/// Starts a new epoch, which ends the one before.
pub(super) async fn grant(db: &mut SqliteConnection, job: Job, worker: WorkerId) -> Result<Epoch> {
    workers::find(db, worker).await?;
    let grant = sqlx::query_scalar(
        "INSERT INTO leases VALUES (?, 1, ?)
         ON CONFLICT DO UPDATE SET epoch = epoch + 1, holder = excluded.holder RETURNING epoch",
    );
    Ok(Epoch(grant.bind(job.as_str()).bind(worker.0).fetch_one(db).await?))
}

impl Store {
    /// Extends a lease by `term`. Fails unless `epoch` is the current one.
    pub async fn renew(&self, job: Job, epoch: Epoch, term: Duration) -> Result<()> {
        // Under the write lock, so that no claim comes between the check and the extension.
        let mut db = self.write().await?;
        self.expiries.extend(job, check(&mut db, job, epoch).await?, term);
        Ok(db.commit().await?)
    }

    /// Lets others claim a worker's jobs at once.
    pub fn release(&self, worker: WorkerId) {
        self.expiries.release(worker);
    }

    /// Records the time of a heartbeat on each lease that this worker holds.
    pub fn note_heartbeat(&self, worker: WorkerId) {
        self.expiries.note_heartbeat(worker);
    }

    /// The worker that was given a job last, even if its lease has run out since.
    pub fn last_holder(&self, job: Job) -> Option<WorkerId> {
        self.expiries.last_holder(job)
    }

    /// The worker whose lease on a job has not expired, if any.
    pub fn holder(&self, job: Job) -> Option<WorkerId> {
        self.expiries.live_holder(job)
    }
}
