//! What has gone wrong with a run's storage while it is being served.

use std::{
    sync::OnceLock,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::error::HttpError;

/// Workers try again every second, so failures with a longer gap between them belong to separate streaks.
const LONGEST_GAP: Duration = Duration::from_secs(5);

/// Workers' requests that have failed one after another.
#[derive(Clone)]
pub(crate) struct FailureStreak {
    pub first: Instant,
    last: Instant,
    pub message: String,
}

#[derive(Default)]
pub(crate) struct Faults {
    /// The reason for which the server must exit.
    fatal: OnceLock<HttpError>,
    /// The first damage that the run could go on without.
    damage: OnceLock<String>,
    failures: Mutex<Option<FailureStreak>>,
}

impl Faults {
    pub fn note_fatal(&self, cause: HttpError) {
        self.fatal.get_or_init(|| cause);
    }

    pub fn fatal(&self) -> Option<HttpError> {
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
        let first = self.failures().map_or(now, |streak| streak.first);
        *self.failures.lock() = Some(FailureStreak { first, last: now, message });
    }

    /// The streak that is going on, if any.
    pub fn failures(&self) -> Option<FailureStreak> {
        self.failures.lock().clone().filter(|streak| streak.last.elapsed() < LONGEST_GAP)
    }
}
