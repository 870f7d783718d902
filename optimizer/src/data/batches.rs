//! Which samples a batch holds. That depends only on the replay window, the run's seed and the batch's id, so a resumed
//! run draws what an uninterrupted one would.

use spar_config::Config;

use crate::data::{
    replay_window::{ReplayWindow, Set},
    samples::Samples,
};

/// Names one batch of a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct BatchId {
    /// The number of steps taken before it.
    pub step: u64,
    pub set: Set,
    /// Tells apart the several batches that validation draws at one step.
    pub index: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct BatchSampler {
    seed: u64,
    pub batch_size: usize,
}

impl BatchSampler {
    pub fn new(config: &Config) -> Self {
        Self { seed: config.seed, batch_size: config.training.batch_size }
    }

    /// Replaces `samples` with a batch, whose set must not be empty.
    pub fn fill(self, samples: &mut Samples, window: &ReplayWindow, id: BatchId) {
        let mut rng = spar_search::seeded(&[self.seed, id.step, id.set as u64, id.index, 0]);
        samples.draw(window, id.set, self.batch_size, &mut rng);
    }
}
