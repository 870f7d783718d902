//! Running totals of the work of every role and every device. The difference of two gives the work done between
//! them.

use std::collections::BTreeMap;

use spar_api::{DeviceLoad, Role, Work};

use super::{host_usage::HostUsage, location::Location};

/// Seconds of work on a device, divided by its number of cores or GPUs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DeviceUsage {
    busy_seconds: f64,
    /// Those, and the seconds that the work waited for a core.
    runnable_seconds: f64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    /// Seconds since the server started.
    pub elapsed: f64,
    /// By [`Role`]. The server's own batcher counts as an inference server.
    roles: [Work; Role::ALL.len()],
    pub locations: BTreeMap<Location, DeviceUsage>,
    /// By the host's name.
    pub hosts: BTreeMap<String, HostUsage>,
    /// Positions stored.
    pub positions: u64,
    /// Roughly, the seconds for which self-play was paused so that training could catch up.
    pub yielding_seconds: f64,
    /// Where a fast backend last fell back.
    pub fallback_host: String,
}

impl Usage {
    pub fn add(&mut self, role: Role, location: &Location, work: Work) {
        self.roles[role as usize] = self.of(role) + work;
        let units = if location.is_cpu() { work.cores.max(1) as usize } else { location.gpus() };
        let device = self.locations.entry(location.clone()).or_default();
        device.busy_seconds += work.busy_seconds / units as f64;
        device.runnable_seconds += work.runnable_seconds() / units as f64;
        self.hosts.entry(location.host.clone()).or_default().add(work);
        if work.fallbacks > 0 {
            self.fallback_host.clone_from(&location.host);
        }
    }

    pub fn of(&self, role: Role) -> Work {
        self.roles[role as usize]
    }

    pub fn total(&self) -> Work {
        self.roles.into_iter().fold(Work::default(), |sum, work| sum + work)
    }

    pub fn since(&self, earlier: &Self) -> Self {
        let device_since = |(location, now): (&Location, &DeviceUsage)| {
            let before = earlier.locations.get(location).copied().unwrap_or_default();
            let busy_seconds = (now.busy_seconds - before.busy_seconds).max(0.0);
            let runnable_seconds = (now.runnable_seconds - before.runnable_seconds).max(0.0);
            (location.clone(), DeviceUsage { busy_seconds, runnable_seconds })
        };
        let host_since = |(host, now): (&String, &HostUsage)| {
            (host.clone(), now.since(earlier.hosts.get(host).copied().unwrap_or_default()))
        };
        Self {
            elapsed: self.elapsed - earlier.elapsed,
            roles: std::array::from_fn(|role| self.roles[role] - earlier.roles[role]),
            locations: self.locations.iter().map(device_since).collect(),
            hosts: self.hosts.iter().map(host_since).collect(),
            positions: self.positions.saturating_sub(earlier.positions),
            yielding_seconds: self.yielding_seconds - earlier.yielding_seconds,
            fallback_host: self.fallback_host.clone(),
        }
    }

    /// Divides a total by the elapsed seconds.
    pub fn rate(&self, amount: f64) -> f64 {
        amount / self.elapsed.max(1e-3)
    }

    /// The share of the time for which a device was busy, in 0..=1.
    pub fn busy(&self, location: &Location) -> f64 {
        self.locations.get(location).map_or(0.0, |device| self.rate(device.busy_seconds).min(1.0))
    }

    /// The share of a device that the run had work for, whether or not it got it, in 0..=1.
    pub fn demand(&self, location: &Location) -> f64 {
        self.locations.get(location).map_or(0.0, |device| self.rate(device.runnable_seconds).min(1.0))
    }

    /// How full the batches were, in 0..=1, wherever most of self-play's positions went.
    pub fn batch_fill(&self) -> Option<f64> {
        let selfplay = self.of(Role::SelfPlay);
        let inference = self.of(Role::Inference);
        // Self-play counts the positions that it sends away, but not as batches of its own.
        let batcher = if inference.batch_room > selfplay.batch_room { inference } else { selfplay };
        (batcher.batch_room > 0).then(|| (batcher.evaluations as f64 / batcher.batch_room as f64).min(1.0))
    }

    /// The replay ratio: samples trained for each position stored.
    pub fn reuse(&self) -> Option<f64> {
        (self.positions > 0).then(|| self.of(Role::Optimizer).samples as f64 / self.positions as f64)
    }

    /// How busy a device was, as the status shows it.
    pub fn load(&self, location: &Location) -> DeviceLoad {
        DeviceLoad {
            host: location.host.clone(),
            device: location.device.to_string(),
            busy: self.busy(location),
        }
    }
}
