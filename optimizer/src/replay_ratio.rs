//! The replay-ratio budget: how many samples training may draw, given the positions that self-play has stored.
//!
//! Each new position adds `replay.reuse` samples to the budget. The *backlog* is the part that has not been spent.

use spar_api::Allowance;
use spar_config::Config;
use spar_model::Progress;

use crate::data::replay_window::{ReplayWindow, Set};

/// The budget at one moment of a run. All counts are of samples.
pub(crate) struct ReplayBudget {
    /// Trained on, or forfeited.
    spent: u64,
    backlog: u64,
    /// `replay.reuse` passes over the window. A larger backlog was earned by games that have left it, and spending that
    /// on the games that remain would overfit them.
    max_backlog: u64,
    batch_size: u64,
    has_samples: bool,
}

impl ReplayBudget {
    pub fn new(config: &Config, allowance: &Allowance, progress: Progress, window: &ReplayWindow) -> Self {
        let spent = progress.samples + progress.forfeited;
        let batch_size = config.training.batch_size as u64;
        Self {
            spent,
            backlog: allowance.at(window.end()).saturating_sub(spent),
            max_backlog: ((config.replay.reuse * window.len() as f64) as u64).max(batch_size),
            batch_size,
            has_samples: window.has(Set::Training),
        }
    }

    /// How many steps training could take before it has to wait for games.
    pub fn steps_allowed(&self) -> u64 {
        if self.has_samples { self.backlog / self.batch_size } else { 0 }
    }

    /// The part of the backlog that the next step forfeits.
    pub fn excess(&self) -> u64 {
        self.backlog.saturating_sub(self.max_backlog)
    }

    /// Whether training lags so far behind self-play that games are about to leave the window untrained.
    pub fn is_backlogged(&self) -> bool {
        self.backlog > self.max_backlog / 4 * 3
    }

    /// The total budget at which self-play should pause, so that training lags by about `backlog_steps` at most.
    /// None while there is nothing to train on.
    pub fn pause_threshold(&self, backlog_steps: u64) -> Option<u64> {
        // Games arrive in bursts, so this stays well below the point at which samples are forfeited.
        let backlog = backlog_steps.saturating_mul(self.batch_size).min(self.max_backlog / 2);
        // With less than a batch, each role would wait for the other.
        self.has_samples.then(|| self.spent + backlog.max(2 * self.batch_size))
    }
}
