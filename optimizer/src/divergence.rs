//! What the optimizer does when training diverges: it drops the unsaved steps, and goes on from the last checkpoint at
//! half the learning rate.

use anyhow::{Result, bail};
use spar_api::Generation;
use spar_model::{Checkpoint, Progress};

/// This many attempts from one checkpoint divide the rate by a thousand. If that is no help, the rate is not the cause.
const MAX_ATTEMPTS: u32 = 10;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Diverged {
    #[error("training has diverged: gradients are not finite")]
    Gradients,
    #[error("training has diverged: weights are not finite")]
    Weights,
    #[error("training has diverged: the losses are far worse than guessing")]
    Losses,
}

/// The learning rate after any divergences. It lasts until the optimizer restarts or the run's settings change.
pub(crate) struct RateBackoff {
    /// The peak learning rate to use.
    pub rate: f64,
    /// The generation that training last diverged from, and how often it has.
    attempts: Option<(Generation, u32)>,
}

impl RateBackoff {
    pub fn new(rate: f64) -> Self {
        Self { rate, attempts: None }
    }

    /// Lowers the rate, or fails if that has been tried enough. `head` is the newest generation.
    pub fn after(&mut self, divergence: &Diverged, head: Generation) -> Result<()> {
        let earlier =
            self.attempts.filter(|&(generation, _)| generation == head).map_or(0, |(_, count)| count);
        if earlier == MAX_ATTEMPTS {
            bail!(
                "{divergence}, even at a learning rate of {:e}; go back to a generation N before {head} with \
                 `spar fork DIR@N --run NEW`, or start spar-server alone and give it `spar control promote N --training`",
                self.rate
            );
        }
        self.attempts = Some((head, earlier + 1));
        self.rate /= 2.0;
        tracing::warn!(
            "{divergence}; going on from generation {head} at a learning rate of {:e}, which lasts until a restart \
             unless you set training.learning_rate to it",
            self.rate
        );
        Ok(())
    }

    /// The state to go on from. After a divergence that is the EMA weights alone, with a new warm-up, since the
    /// latest weights and the moments may already have begun to diverge.
    pub fn resume_from(&self, head: Generation, checkpoint: Checkpoint) -> Checkpoint {
        if self.attempts.is_none_or(|(generation, _)| generation != head) {
            return checkpoint;
        }
        let progress = Progress { rate_share: 0.0, ..checkpoint.progress() };
        Checkpoint::starting_from(checkpoint.model().clone()).with_progress(progress)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_up_only_when_one_checkpoint_diverges_at_every_rate() {
        let mut backoff = RateBackoff::new(1.0);
        for head in [3, 4] {
            for _ in 0..MAX_ATTEMPTS {
                backoff.after(&Diverged::Losses, Generation(head)).unwrap();
            }
        }
        assert_eq!(backoff.rate, 0.5_f64.powi(20));
        let error = backoff.after(&Diverged::Losses, Generation(4)).unwrap_err();
        assert!(error.to_string().contains("promote N --training"), "{error}");
    }
}
