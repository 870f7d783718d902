//! Tells whether other programs keep the run from the cores of a machine.

use crate::workers::Usage;

/// A run that gets this share of the cores that it has work for is not held up by others.
const ENOUGH: f64 = 0.8;
/// Nor is one that loses fewer cores than this, as threads do that mostly sleep and wait a moment at each waking.
const MIN_LOST_CORES: f64 = 0.25;

/// A machine on which the run gets much less CPU time than it has work for.
pub(super) struct Contention {
    /// The cores that the run's processes have used, on average.
    pub used_cores: f64,
    /// The cores that they may use and had work for.
    pub wanted_cores: f64,
}

impl Contention {
    /// None if the run's threads wait only for one another, since together they then use every core.
    pub fn on(host: &str, done: &Usage) -> Option<Self> {
        let own = done.hosts.get(host)?;
        let machine = own.machine?;
        let on_machine = || done.hosts.values().filter(|other| other.machine == Some(machine));
        let used_cores = done.rate(on_machine().map(|host| host.cpu_seconds).sum());
        let queued_cores = done.rate(on_machine().map(|host| host.queued_seconds).sum());
        let wanted_cores = (used_cores + queued_cores).min(own.cores.into());
        let is_short = used_cores < ENOUGH * wanted_cores && wanted_cores - used_cores >= MIN_LOST_CORES;
        is_short.then_some(Self { used_cores, wanted_cores })
    }
}
