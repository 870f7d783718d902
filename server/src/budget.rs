//! How `--time` is divided between training and gating the last weights.

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    start: Instant,
    /// Seconds from the start.
    training_ends: f64,
    run_ends: f64,
}

impl Budget {
    pub fn new(start: Instant, time: Duration) -> Self {
        let seconds = time.as_secs_f64();
        // Loading libtorch comes before the clock starts, and closing the run after it stops.
        let run_ends = seconds - (seconds * 0.15).min(1.5);
        let final_gate = (seconds * 0.015).clamp((seconds * 0.25).min(2.0), 60.0);
        Self { start, training_ends: run_ends - final_gate, run_ends }
    }

    /// 1 or more once training must end.
    pub fn training_time_used(&self) -> f64 {
        self.start.elapsed().as_secs_f64() / self.training_ends
    }

    pub fn seconds_left(&self) -> f64 {
        (self.run_ends - self.start.elapsed().as_secs_f64()).max(0.0)
    }
}
