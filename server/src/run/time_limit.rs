//! How `--time` is divided between training and gating the last weights.

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
pub(crate) struct TimeLimit {
    start: Instant,
    /// Seconds from the start.
    run_ends: f64,
}

impl TimeLimit {
    pub fn new(start: Instant, time: Duration) -> Self {
        let seconds = time.as_secs_f64();
        // Loading libtorch comes before the clock starts, and closing the run after it stops.
        let run_ends = seconds - (seconds * 0.15).min(1.5);
        Self { start, run_ends }
    }

    /// The share of the training time that is spent. It reaches 1 early enough to leave `closing_seconds` for the
    /// last save, gate match and rating.
    pub fn training_time_used(&self, closing_seconds: f64) -> f64 {
        let margin = (self.run_ends * 0.005).clamp(1.5, 60.0);
        let reserve = (margin + closing_seconds).min(self.run_ends * 0.4);
        self.start.elapsed().as_secs_f64() / (self.run_ends - reserve)
    }

    pub fn seconds_left(&self) -> f64 {
        (self.run_ends - self.start.elapsed().as_secs_f64()).max(0.0)
    }
}
