//! When each lease expires. This is kept in memory only, and decides who may claim a job.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use spar_api::{Job, WorkerId};

/// Each time a job is taken from a worker that is alive, its term gets this many times longer.
const BACKOFF: u32 = 4;

const LONGEST_TERM: Duration = Duration::from_secs(3600);

/// A worker that has sent no heartbeat for this long is not merely busy. The slowest heartbeat takes three seconds.
const SILENCE: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
struct Lease {
    holder: WorkerId,
    renewed: Instant,
    /// `server.lease_seconds`.
    term: Duration,
    last_heartbeat: Option<Instant>,
}

impl Lease {
    fn is_alive(&self) -> bool {
        self.last_heartbeat.is_some_and(|at| at.elapsed() < SILENCE)
    }
}

/// A piece of work may outlast the configured term. Two workers would then take the job from each other for ever,
/// so a holder that still sends heartbeats gets a longer term after each such takeover.
#[derive(Default)]
struct Expiry {
    lease: Option<Lease>,
    extended_term: Duration,
}

impl Expiry {
    fn live_holder(&self) -> Option<WorkerId> {
        let lease = self.lease?;
        let term = if lease.is_alive() { lease.term.max(self.extended_term) } else { lease.term };
        (lease.renewed.elapsed() < term).then_some(lease.holder)
    }
}

#[derive(Default)]
pub(super) struct Expiries(Mutex<HashMap<Job, Expiry>>);

impl Expiries {
    pub fn extend(&self, job: Job, holder: WorkerId, term: Duration) {
        let mut jobs = self.0.lock();
        let expiry = jobs.entry(job).or_default();
        let mut last_heartbeat = None;
        match expiry.lease {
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
        expiry.lease = Some(Lease { holder, renewed: Instant::now(), term, last_heartbeat });
    }

    pub fn end(&self, job: Job) {
        self.0.lock().entry(job).or_default().lease = None;
    }

    pub fn is_open_to(&self, job: Job, worker: WorkerId) -> bool {
        self.live_holder(job).is_none_or(|holder| holder == worker)
    }

    pub fn live_holder(&self, job: Job) -> Option<WorkerId> {
        self.0.lock().get(&job)?.live_holder()
    }

    pub fn release(&self, worker: WorkerId) {
        for expiry in self.0.lock().values_mut() {
            expiry.lease.take_if(|lease| lease.holder == worker);
        }
    }

    pub fn note_heartbeat(&self, worker: WorkerId) {
        let mut jobs = self.0.lock();
        let leases = jobs.values_mut().filter_map(|expiry| expiry.lease.as_mut());
        for lease in leases.filter(|lease| lease.holder == worker) {
            lease.last_heartbeat = Some(Instant::now());
        }
    }

    pub fn last_holder(&self, job: Job) -> Option<WorkerId> {
        Some(self.0.lock().get(&job)?.lease?.holder)
    }
}
