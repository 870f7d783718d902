//! What has gone wrong with a run's storage while it is being served.

use std::{
    sync::OnceLock,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::error::Refusal;

/// Workers try again every second, so failures with a longer gap between them are separate spells.
const LONGEST_GAP: Duration = Duration::from_secs(5);

/// Workers' requests that have failed one after another.
#[derive(Clone)]
pub(crate) struct FailureSpell {
    pub first: Instant,
    last: Instant,
    pub message: String,
}

#[derive(Default)]
pub(crate) struct Faults {
    /// The reason for which the server must exit.
    fatal: OnceLock<Refusal>,
    /// The first damage that the run could go on without.
    damage: OnceLock<String>,
    failures: Mutex<Option<FailureSpell>>,
}

impl Faults {
    pub fn note_fatal(&self, cause: Refusal) {
        self.fatal.get_or_init(|| cause);
    }

    pub fn fatal(&self) -> Option<Refusal> {
        self.fatal.get().cloned()
    }

    pub fn note_damage(&self, message: String) {
        self.damage.get_or_init(|| message);
    }

    pub fn damage(&self) -> Option<&str> {
        self.damage.get().map(String::as_str)
    }

    /// A failure that may pass, such as of the disk or of a device.
    pub fn note_failure(&self, message: String) {
        let now = Instant::now();
        let first = self.failures().map_or(now, |spell| spell.first);
        *self.failures.lock() = Some(FailureSpell { first, last: now, message });
    }

    /// The spell that is going on, if any.
    pub fn failures(&self) -> Option<FailureSpell> {
        self.failures.lock().clone().filter(|spell| spell.last.elapsed() < LONGEST_GAP)
    }
}
