//! Running totals of the work of every role and every device. The difference of two gives the work done between
//! them.

use std::collections::BTreeMap;

use spar_api::{DeviceLoad, Role, Work};

use super::location::Location;

#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    /// Seconds since the server started.
    pub elapsed: f64,
    /// By [`Role`]. The server's own batcher counts as an inference server.
    roles: [Work; Role::ALL.len()],
    /// Seconds of work on each device, divided by its number of cores or GPUs.
    pub locations: BTreeMap<Location, f64>,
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
        *self.locations.entry(location.clone()).or_default() += work.busy_seconds / units as f64;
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
        let busy = |(location, seconds): (&Location, &f64)| {
            (location.clone(), (seconds - earlier.locations.get(location).unwrap_or(&0.0)).max(0.0))
        };
        Self {
            elapsed: self.elapsed - earlier.elapsed,
            roles: std::array::from_fn(|role| self.roles[role] - earlier.roles[role]),
            locations: self.locations.iter().map(busy).collect(),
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
        self.locations.get(location).map_or(0.0, |&seconds| self.rate(seconds).min(1.0))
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
