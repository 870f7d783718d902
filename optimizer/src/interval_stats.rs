//! The statistics of the steps since the last checkpoint.

use crate::{loss::MeanLosses, step::train_state::StepOutcome};

#[derive(Default)]
pub(crate) struct IntervalStats {
    pub losses: MeanLosses,
    /// Steps that changed nothing, because their gradient was not finite. They count towards no mean.
    pub skipped: u64,
    taken: u64,
    gradient_norm_sum: f64,
}

impl IntervalStats {
    pub fn add(&mut self, outcome: &StepOutcome) {
        if outcome.was_skipped() {
            self.skipped += 1;
            return;
        }
        self.losses.add(outcome.losses);
        self.gradient_norm_sum += outcome.gradient_norm;
        self.taken += 1;
    }

    pub fn mean_gradient_norm(&self) -> f64 {
        self.gradient_norm_sum / self.taken.max(1) as f64
    }
}
