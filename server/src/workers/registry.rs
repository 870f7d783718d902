//! The workers that are connected now, and their rates. This lives only in memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
    time::{Duration, Instant},
};

use dashmap::DashMap;
use parking_lot::Mutex;
use spar_api::{Hello, Rates, Role, TimeSpent, Work, WorkerId, WorkerInfo};
use spar_memory::Workload;

use super::{location::Location, usage::Usage};

/// A worker that is silent for this long is taken off the list, until it is heard from again.
const SILENCE_LIMIT: Duration = Duration::from_secs(10);
/// Longer than a worker takes to come back after a change of config, or a restart of the server.
const REJOINING: Duration = Duration::from_secs(2);
const RATE_PERIOD: Duration = Duration::from_secs(3);

struct Entry {
    hello: Hello,
    location: Location,
    seen: Instant,
    /// The counts at the start of the period being measured.
    period_start: Option<(Instant, Work)>,
    rates: Rates,
    /// As of its last heartbeat.
    work: Option<Work>,
}

pub(crate) struct WorkerRegistry {
    workers: DashMap<WorkerId, Entry>,
    /// The inference servers among them, kept apart so that a heartbeat need not scan every worker.
    addresses: Mutex<BTreeMap<WorkerId, String>>,
    /// The optimizers and evaluators among them, which have work to do at the run's end. Kept apart for the same
    /// reason.
    finalizers: Mutex<BTreeSet<WorkerId>>,
    /// The lowest cap on the network's weights that a worker has reported, and when it last did.
    max_weights: Mutex<Option<(u64, Instant)>>,
    start: Instant,
    usage: Mutex<Usage>,
    /// When each [`Role`] was last heard from.
    heard: Mutex<[Instant; Role::ALL.len()]>,
}

impl Default for WorkerRegistry {
    fn default() -> Self {
        Self {
            workers: DashMap::new(),
            addresses: Mutex::default(),
            finalizers: Mutex::default(),
            max_weights: Mutex::default(),
            start: Instant::now(),
            usage: Mutex::default(),
            heard: Mutex::new([Instant::now(); Role::ALL.len()]),
        }
    }
}

impl WorkerRegistry {
    /// Registers a worker. `work` is what it has done so far, if that is known.
    pub fn add(&self, id: WorkerId, mut hello: Hello, work: Option<Work>) {
        hello.games.clear();
        let address = hello.address.clone();
        let location = Location::new(&hello.host, &hello.device);
        self.heard.lock()[hello.role as usize] = Instant::now();
        let finalizes = matches!(hello.role, Role::Optimizer | Role::Evaluator);
        self.workers.insert(
            id,
            Entry {
                hello,
                location,
                seen: Instant::now(),
                period_start: None,
                rates: Rates::default(),
                work,
            },
        );
        if let Some(address) = address {
            self.addresses.lock().insert(id, address);
        }
        if finalizes {
            self.finalizers.lock().insert(id);
        }
    }

    pub fn has(&self, id: WorkerId) -> bool {
        self.workers.contains_key(&id)
    }

    /// The ranks of an optimizer.
    pub fn ranks(&self, id: WorkerId) -> u32 {
        self.workers.get(&id).and_then(|entry| entry.hello.ranks).map_or(1, u32::from)
    }

    /// The allowed samples above which an optimizer has asked for self-play to pause.
    pub fn pause_threshold(&self, id: WorkerId) -> Option<u64> {
        self.workers.get(&id)?.work?.pause_threshold
    }

    /// The run's positions that an optimizer has read, if it has nothing left to train or to save.
    pub fn waiting_at_position(&self, id: WorkerId) -> Option<u64> {
        self.workers.get(&id)?.work?.waiting_at_position
    }

    /// The largest network that every worker has memory for, if any has a cap. A cap outlasts its worker for a
    /// while, so that the network does not grow while that is joining again.
    pub fn max_weights(&self) -> Option<u64> {
        let (weights, reported) = (*self.max_weights.lock())?;
        (reported.elapsed() < SILENCE_LIMIT).then_some(weights)
    }

    /// The most simulations a move that any self-play worker has memory for. None while there is no such worker.
    pub fn max_simulations(&self) -> Option<u32> {
        let selfplay = self.workers.iter().filter(|entry| entry.hello.role == Role::SelfPlay);
        selfplay.map(|entry| entry.work.and_then(|work| work.max_simulations).unwrap_or(u32::MAX)).max()
    }

    /// The workers that have said what they hold, each with a name for messages.
    pub fn workloads(&self) -> Vec<(String, Workload)> {
        let named = |Hello { role, host, workload, .. }: &Hello| {
            Some((format!("the {role} worker on {host}"), workload.clone()?))
        };
        self.workers.iter().filter_map(|entry| named(&entry.hello)).collect()
    }

    pub fn inference_servers(&self) -> Vec<String> {
        let mut addresses = self.addresses.lock();
        addresses.retain(|&id, _| self.has(id));
        // A restarted one is listed twice for a while.
        addresses.values().cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Changes with [`inference_servers`](Self::inference_servers), and is 0 for none.
    pub fn inference_fingerprint(&self) -> u32 {
        let addresses = self.inference_servers();
        let mut hasher = DefaultHasher::new();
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
        entry.seen = now;
        self.heard.lock()[entry.hello.role as usize] = now;
        if let Some(weights) = work.max_weights
            && self.max_weights().is_none_or(|lowest| weights <= lowest)
        {
            *self.max_weights.lock() = Some((weights, now));
        }
        // Its first figures may be from before this server started, or have been counted before it fell silent.
        if let Some(last) = entry.work.replace(work) {
            let mut done = work - last;
            // Only rank 0 reports. The others take as much CPU time, and may be on its host.
            done.process_seconds *= entry.hello.ranks.map_or(1.0, f64::from);
            self.count(entry.hello.role, &entry.location, done);
        }
        let (since, before) = *entry.period_start.get_or_insert((now, work));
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
            entry.period_start = Some((now, work));
        }
        true
    }

    /// Adds work to the totals.
    pub fn count(&self, role: Role, location: &Location, work: Work) {
        self.usage.lock().add(role, location, work);
    }

    /// Everything since the server started. Of the devices, only those in `locations` are kept.
    pub fn usage(&self, locations: &BTreeSet<&Location>) -> Usage {
        let mut usage = self.usage.lock();
        usage.locations.retain(|location, _| locations.contains(location));
        let hosts: BTreeSet<&String> = locations.iter().map(|location| &location.host).collect();
        usage.hosts.retain(|host, _| hosts.contains(host));
        usage.elapsed = self.start.elapsed().as_secs_f64();
        usage.clone()
    }

    /// What a role has done since the server started.
    pub fn work(&self, role: Role) -> Work {
        self.usage.lock().of(role)
    }

    pub fn time_spent(&self) -> TimeSpent {
        let [selfplay, training, evaluation] =
            [Role::SelfPlay, Role::Optimizer, Role::Evaluator].map(|role| self.work(role).busy_seconds);
        TimeSpent { elapsed: self.start.elapsed().as_secs_f64(), selfplay, training, evaluation }
    }

    /// Where each worker computes.
    pub fn locations(&self) -> Vec<(Role, Location)> {
        self.workers.iter().map(|entry| (entry.hello.role, entry.location.clone())).collect()
    }

    /// How long it is since any worker of a role was heard from, or since the server started.
    pub fn silence(&self, role: Role) -> Duration {
        self.heard.lock()[role as usize].elapsed()
    }

    /// Whether a role has no worker, and not just because one is joining again.
    pub fn is_absent(&self, role: Role) -> bool {
        self.silence(role) > REJOINING && !self.has_any(role)
    }

    pub fn has_any(&self, role: Role) -> bool {
        self.workers.iter().any(|entry| entry.hello.role == role)
    }

    /// Heartbeats slow down as workers are added, to about five hundred a second in all.
    pub fn heartbeat_ms(&self) -> u64 {
        (2 * self.workers.len() as u64).clamp(100, 3000)
    }

    /// How long the run's end will take: the slowest optimizer's last save, and then the slowest evaluator's last
    /// games.
    pub fn closing_seconds(&self) -> f64 {
        let mut finalizers = self.finalizers.lock();
        finalizers.retain(|&id| self.has(id));
        let of = |role| {
            finalizers
                .iter()
                .filter_map(|id| self.workers.get(id))
                .filter(|entry| entry.hello.role == role)
                .fold(0.0, |most, entry| entry.work.unwrap_or_default().closing_seconds.max(most))
        };
        of(Role::Optimizer) + of(Role::Evaluator)
    }

    pub fn remove_silent(&self) {
        self.workers.retain(|_, entry| entry.seen.elapsed() < SILENCE_LIMIT);
    }

    pub fn live(&self) -> Vec<WorkerInfo> {
        self.remove_silent();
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
        let workers = WorkerRegistry::default();
        // The optimizer joins twice, as it does after falling silent.
        for (id, role, reports) in [
            (1, Role::SelfPlay, [0.0, 2.0, 5.0]),
            (2, Role::Optimizer, [70.0, 71.0, 71.0]),
            (2, Role::Optimizer, [71.0, 73.0, 74.0]),
        ] {
            workers.add(WorkerId(id), Hello::new(role, "cpu"), None);
            for busy_seconds in reports {
                assert!(workers.beat(WorkerId(id), Work { busy_seconds, ..Work::default() }));
            }
            workers.remove(WorkerId(id));
        }
        let TimeSpent { selfplay, training, evaluation, .. } = workers.time_spent();
        assert_eq!([selfplay, training, evaluation], [5.0, 4.0, 0.0]);
    }
}
