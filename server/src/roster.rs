//! Who is at work right now, and how fast. This lives only in memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
    time::{Duration, Instant},
};

use dashmap::DashMap;
use parking_lot::Mutex;
use spar_protocol::api::{Hello, Rates, Role, TimeSpent, Work, WorkerId, WorkerInfo};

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
    /// As of its last heartbeat.
    busy_seconds: Option<f64>,
}

pub(crate) struct Roster {
    workers: DashMap<WorkerId, Entry>,
    /// The inference servers among them. Every heartbeat looks at these.
    addresses: Mutex<BTreeMap<WorkerId, String>>,
    start: Instant,
    spent: Mutex<TimeSpent>,
}

impl Default for Roster {
    fn default() -> Self {
        Self {
            workers: DashMap::new(),
            addresses: Mutex::default(),
            start: Instant::now(),
            spent: Mutex::default(),
        }
    }
}

impl Roster {
    pub fn add(&self, id: WorkerId, mut hello: Hello) {
        hello.games.clear();
        let address = hello.address.clone();
        self.workers.insert(
            id,
            Entry {
                hello,
                seen: Instant::now(),
                mark: None,
                rates: Rates::default(),
                closing_seconds: 0.0,
                busy_seconds: None,
            },
        );
        self.addresses.lock().extend(address.map(|address| (id, address)));
    }

    pub fn has(&self, id: WorkerId) -> bool {
        self.workers.contains_key(&id)
    }

    /// The ranks of an optimizer.
    pub fn ranks(&self, id: WorkerId) -> u32 {
        self.workers.get(&id).and_then(|entry| entry.hello.ranks).map_or(1, u32::from)
    }

    pub fn inference_servers(&self) -> Vec<String> {
        let mut addresses = self.addresses.lock();
        addresses.retain(|&id, _| self.has(id));
        // A restarted one is listed twice for a while.
        addresses.values().cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Changes with [`inference_servers`](Self::inference_servers), and is 0 for none.
    pub fn inference_fingerprint(&self) -> u32 {
        let (addresses, mut hasher) = (self.inference_servers(), DefaultHasher::new());
        addresses.hash(&mut hasher);
        if addresses.is_empty() { 0 } else { hasher.finish() as u32 | 1 }
    }

    pub fn remove(&self, id: WorkerId) {
        self.workers.remove(&id);
    }

    /// Notes a heartbeat. Returns false if the worker is not on the list.
    pub fn beat(&self, id: WorkerId, work: Work) -> bool {
        let Some(mut entry) = self.workers.get_mut(&id) else { return false };
        let now = Instant::now();
        (entry.seen, entry.closing_seconds) = (now, work.closing_seconds);
        // A worker's first figure may be from before this server started, or have been counted before it fell silent.
        let busy = entry
            .busy_seconds
            .replace(work.busy_seconds)
            .map_or(0.0, |last| (work.busy_seconds - last).max(0.0));
        let mut spent = self.spent.lock();
        match entry.hello.role {
            Role::SelfPlay => spent.selfplay += busy,
            Role::Optimizer => spent.training += busy,
            Role::Evaluator => spent.evaluation += busy,
            Role::Inference => {}
        }
        let (since, before) = *entry.mark.get_or_insert((now, work));
        if now - since >= RATE_PERIOD {
            let rate = |of: fn(Work) -> u64| {
                of(work).saturating_sub(of(before)) as f64 / (now - since).as_secs_f64()
            };
            entry.rates = Rates {
                evaluations: rate(|w| w.evaluations),
                cached: rate(|w| w.cached),
                busy: (work.busy_seconds - before.busy_seconds).max(0.0) / (now - since).as_secs_f64(),
                games: rate(|w| w.games),
                samples: rate(|w| w.samples),
            };
            entry.mark = Some((now, work));
        }
        true
    }

    pub fn time_spent(&self) -> TimeSpent {
        TimeSpent { elapsed: self.start.elapsed().as_secs_f64(), ..*self.spent.lock() }
    }

    /// Heartbeats slow down as workers are added, to about five hundred a second in all.
    pub fn heartbeat_ms(&self) -> u64 {
        (2 * self.workers.len() as u64).clamp(100, 3000)
    }

    /// The optimizer closes first, and then the evaluator.
    pub fn closing_seconds(&self) -> f64 {
        let of = |role| {
            self.workers
                .iter()
                .filter(|entry| entry.hello.role == role)
                .fold(0.0, |most, entry| entry.closing_seconds.max(most))
        };
        of(Role::Optimizer) + of(Role::Evaluator)
    }

    pub fn forget_the_silent(&self) {
        self.workers.retain(|_, entry| entry.seen.elapsed() < GONE);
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
            self.workers.iter().map(|entry| describe(*entry.key(), entry.value())).collect();
        workers.sort_by_key(|worker| worker.id);
        workers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_is_counted_once_and_outlasts_its_worker() {
        let roster = Roster::default();
        // The optimizer joins twice, as it does after falling silent.
        for (id, role, reports) in [
            (1, Role::SelfPlay, [0.0, 2.0, 5.0]),
            (2, Role::Optimizer, [70.0, 71.0, 71.0]),
            (2, Role::Optimizer, [71.0, 73.0, 74.0]),
        ] {
            roster.add(WorkerId(id), Hello::new(role, "cpu"));
            assert!(
                reports
                    .into_iter()
                    .all(|busy_seconds| roster.beat(WorkerId(id), Work { busy_seconds, ..Work::default() }))
            );
            roster.remove(WorkerId(id));
        }
        let TimeSpent { selfplay, training, evaluation, .. } = roster.time_spent();
        assert_eq!([selfplay, training, evaluation], [5.0, 4.0, 0.0]);
    }
}
