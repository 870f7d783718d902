//! How much CPU time the run gets on a host, and how long it waits for more.

use spar_api::Work;

/// Threads also queue on cores with more idle time than this, but only behind a burst of one another.
const MAX_IDLE_SHARE: f64 = 0.1;

/// The running totals of one host name.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HostUsage {
    /// Containers on one machine have different host names, and the same number here.
    pub machine: Option<u32>,
    /// The cores that the threads which queued last may use.
    pub cores: u32,
    /// The CPU time of the run's processes.
    pub cpu_seconds: f64,
    /// The time for which its threads waited for a core while none was idle.
    pub queued_seconds: f64,
}

impl HostUsage {
    pub fn add(&mut self, work: Work) {
        self.machine = work.machine.or(self.machine);
        // A worker of release 0.1.0 gives only its wall-clock time at work, which is the most that it can have used.
        self.cpu_seconds += if work.machine.is_some() { work.process_seconds } else { work.busy_seconds };
        if work.queued_seconds > 0.0 && work.idle_share.is_some_and(|idle| idle <= MAX_IDLE_SHARE) {
            self.queued_seconds += work.queued_seconds;
            self.cores = work.cores;
        }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            cpu_seconds: (self.cpu_seconds - earlier.cpu_seconds).max(0.0),
            queued_seconds: (self.queued_seconds - earlier.queued_seconds).max(0.0),
            ..self
        }
    }
}
