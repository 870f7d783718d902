//! Leases. The epoch in the database decides who may write; the expiry in memory only decides who may claim.
//!
//! A server that has just started knows of no live holder, so a restarted run never waits for a dead one.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use spar_protocol::api::{Epoch, Job, WorkerId};
use sqlx::SqliteConnection;

use super::{Store, workers};
use crate::error::{Refusal, Result};

/// Each time a job is taken from a worker that is alive, its term gets this many times longer.
const BACKOFF: u32 = 4;
const LONGEST_TERM: Duration = Duration::from_secs(3600);
/// A worker that has sent no heartbeat for this long is not merely busy. The slowest heartbeat takes three seconds.
const SILENCE: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
struct Tenure {
    holder: WorkerId,
    renewed: Instant,
    /// `server.lease_seconds`.
    term: Duration,
    last_heartbeat: Option<Instant>,
}

impl Tenure {
    fn is_alive(&self) -> bool {
        self.last_heartbeat.is_some_and(|at| at.elapsed() < SILENCE)
    }
}

/// A piece of work may outlast the configured term. Two workers would then take the job from each other for ever,
/// so a holder that still sends heartbeats gets a longer term after each such takeover.
#[derive(Default)]
struct Expiry {
    tenure: Option<Tenure>,
    extended_term: Duration,
}

impl Expiry {
    fn live_holder(&self) -> Option<WorkerId> {
        let tenure = self.tenure?;
        let term = if tenure.is_alive() { tenure.term.max(self.extended_term) } else { tenure.term };
        (tenure.renewed.elapsed() < term).then_some(tenure.holder)
    }
}

#[derive(Default)]
pub(super) struct Expiries(Mutex<HashMap<Job, Expiry>>);

impl Expiries {
    pub fn extend(&self, job: Job, holder: WorkerId, term: Duration) {
        let mut jobs = self.0.lock();
        let expiry = jobs.entry(job).or_default();
        let mut last_heartbeat = None;
        match expiry.tenure {
            Some(before) if before.holder == holder => last_heartbeat = before.last_heartbeat,
            Some(before) if before.is_alive() => {
                expiry.extended_term = (BACKOFF * term.max(expiry.extended_term)).min(LONGEST_TERM);
                tracing::warn!(
                    "worker {} is alive but too slow for server.lease_seconds, so worker {holder} takes the {job} job \
                     and gets {:.1} s",
                    before.holder,
                    expiry.extended_term.as_secs_f64()
                );
            }
            _ => {}
        }
        expiry.tenure = Some(Tenure { holder, renewed: Instant::now(), term, last_heartbeat });
    }

    pub fn end(&self, job: Job) {
        self.0.lock().entry(job).or_default().tenure = None;
    }

    pub fn is_open_to(&self, job: Job, worker: WorkerId) -> bool {
        self.live_holder(job).is_none_or(|holder| holder == worker)
    }

    fn live_holder(&self, job: Job) -> Option<WorkerId> {
        self.0.lock().get(&job)?.live_holder()
    }
}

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
        _ => Err(Refusal::stale(format!("epoch {epoch} does not hold the {job} lease"))),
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
    pub async fn renew(&self, job: Job, epoch: Epoch, term: Duration) -> Result<()> {
        // Under the write lock, so that no claim comes between the check and the extension.
        let mut db = self.write().await?;
        self.expiries.extend(job, check(&mut db, job, epoch).await?, term);
        Ok(db.commit().await?)
    }

    /// Lets others claim a worker's jobs at once.
    pub fn release(&self, worker: WorkerId) {
        for expiry in self.expiries.0.lock().values_mut() {
            expiry.tenure.take_if(|tenure| tenure.holder == worker);
        }
    }

    pub fn note_heartbeat(&self, worker: WorkerId) {
        let mut jobs = self.expiries.0.lock();
        let tenures = jobs.values_mut().filter_map(|expiry| expiry.tenure.as_mut());
        for tenure in tenures.filter(|tenure| tenure.holder == worker) {
            tenure.last_heartbeat = Some(Instant::now());
        }
    }

    /// The worker that was given a job last, even if its lease has run out since.
    pub fn last_holder(&self, job: Job) -> Option<WorkerId> {
        Some(self.expiries.0.lock().get(&job)?.tenure?.holder)
    }

    pub fn holder(&self, job: Job) -> Option<WorkerId> {
        self.expiries.live_holder(job)
    }
}
