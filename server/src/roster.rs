//! Who is at work right now, and how fast. This lives only in memory.

use std::time::{Duration, Instant};

use dashmap::DashMap;
use spar_protocol::api::{Hello, Rates, Role, Work, WorkerId, WorkerInfo};

/// A worker that is silent for this long is taken off the list, until it is heard from again.
const GONE: Duration = Duration::from_secs(10);
const RATE_PERIOD: Duration = Duration::from_secs(3);

struct Entry {
    hello: Hello,
    seen: Instant,
    /// The counts at the start of the period being measured.
    mark: Option<(Instant, Work)>,
    rates: Rates,
    closing_seconds: f64,
}

#[derive(Default)]
pub(crate) struct Roster(DashMap<WorkerId, Entry>);

impl Roster {
    pub fn add(&self, id: WorkerId, hello: Hello) {
        self.forget_the_silent();
        self.0.insert(
            id,
            Entry { hello, seen: Instant::now(), mark: None, rates: Rates::default(), closing_seconds: 0.0 },
        );
    }

    pub fn remove(&self, id: WorkerId) {
        self.0.remove(&id);
    }

    /// Notes a heartbeat. Returns false if the worker is not on the list.
    pub fn beat(&self, id: WorkerId, work: Work) -> bool {
        let Some(mut entry) = self.0.get_mut(&id) else { return false };
        let now = Instant::now();
        (entry.seen, entry.closing_seconds) = (now, work.closing_seconds);
        let (since, before) = *entry.mark.get_or_insert((now, work));
        if now - since >= RATE_PERIOD {
            let rate = |of: fn(Work) -> u64| {
                of(work).saturating_sub(of(before)) as f64 / (now - since).as_secs_f64()
            };
            entry.rates = Rates {
                evaluations: rate(|w| w.evaluations),
                games: rate(|w| w.games),
                samples: rate(|w| w.samples),
            };
            entry.mark = Some((now, work));
        }
        true
    }

    /// Heartbeats slow down as workers are added, to about five hundred a second in all.
    pub fn heartbeat_ms(&self) -> u64 {
        (2 * self.0.len() as u64).clamp(100, 3000)
    }

    /// The optimizer closes first, and then the evaluator.
    pub fn closing_seconds(&self) -> f64 {
        let of = |role| {
            self.0
                .iter()
                .filter(|entry| entry.hello.role == role)
                .fold(0.0, |most, entry| entry.closing_seconds.max(most))
        };
        of(Role::Optimizer) + of(Role::Evaluator)
    }

    fn forget_the_silent(&self) {
        self.0.retain(|_, entry| entry.seen.elapsed() < GONE);
    }

    pub fn live(&self) -> Vec<WorkerInfo> {
        self.forget_the_silent();
        let describe = |id: WorkerId, entry: &Entry| {
            let Hello { role, host, device, .. } = entry.hello.clone();
            WorkerInfo {
                id,
                role,
                host,
                device,
                silent_seconds: entry.seen.elapsed().as_secs_f64(),
                rates: entry.rates,
            }
        };
        let mut workers: Vec<WorkerInfo> =
            self.0.iter().map(|entry| describe(*entry.key(), entry.value())).collect();
        workers.sort_by_key(|worker| worker.id);
        workers
    }
}
