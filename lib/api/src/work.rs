//! The counters that a worker reports with each heartbeat.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The body of `POST /workers/{id}/heartbeat`: a worker's counters since it joined, and its current limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Work {
    /// Positions evaluated by a network.
    pub evaluations: u64,
    /// Positions answered from the cache instead.
    pub cached: u64,
    /// The total capacity of its batches in positions, if it runs the network itself. It shows how full they were.
    pub batch_room: u64,
    /// Requests that an inference server has answered.
    pub requests: u64,
    /// Games finished.
    pub games: u64,
    /// Samples trained on.
    pub samples: u64,
    /// How often a gradient was not finite, or training diverged.
    pub not_finite: u64,
    /// How often a fast backend was replaced by fp32.
    pub fallbacks: u64,
    /// The CPU time of its work, summed over its threads, or the time of its work on a GPU. Workers of spar 0.1.0 send
    /// wall-clock time.
    pub busy_seconds: f64,
    /// Seconds for which those threads were ready to run, but waited for a core.
    pub queued_seconds: f64,
    /// The CPU time of its whole process. Roles that share a process divide this among them.
    pub process_seconds: f64,
    /// Seconds that self-play's threads waited for answers, the optimizer for games, or requests for a device.
    pub waiting_seconds: f64,
    /// The seconds that this worker expects to need once training ends. `--time` sets them aside.
    pub closing_seconds: f64,
    /// From an optimizer on a GPU: the samples that it has trained, plus those that it can soon catch up with.
    /// Self-play pauses while the run's positions times `replay.reuse` are more than this.
    pub pause_threshold: Option<u64>,
    /// The number of weights in the largest network that it has memory for, if the run's could outgrow that.
    pub max_weights: Option<u64>,
    /// The most simulations a move that it has memory for.
    pub max_simulations: Option<u32>,
    /// From an optimizer that has saved all its steps and waits for games: the run's positions that it has read.
    pub waiting_at_position: Option<u64>,
    /// The cores that its process may use.
    pub cores: u32,
    /// The share of the last second for which those cores were idle, from 0 to 1.
    pub idle_share: Option<f64>,
    /// A number that is the same for all processes of one machine, even in different containers.
    pub machine: Option<u32>,
}

impl Work {
    /// Seconds at work, with or without a core.
    pub fn runnable_seconds(&self) -> f64 {
        self.busy_seconds + self.queued_seconds
    }

    /// Combines the counters field by field. The other fields, which are gauges, stay as in `self`.
    fn zip(self, other: Self, whole: fn(u64, u64) -> u64, seconds: fn(f64, f64) -> f64) -> Self {
        Self {
            evaluations: whole(self.evaluations, other.evaluations),
            cached: whole(self.cached, other.cached),
            batch_room: whole(self.batch_room, other.batch_room),
            requests: whole(self.requests, other.requests),
            games: whole(self.games, other.games),
            samples: whole(self.samples, other.samples),
            not_finite: whole(self.not_finite, other.not_finite),
            fallbacks: whole(self.fallbacks, other.fallbacks),
            // Kept finite, since differences of infinite sums would be NaN.
            busy_seconds: seconds(self.busy_seconds, other.busy_seconds).clamp(0.0, 1e15),
            queued_seconds: seconds(self.queued_seconds, other.queued_seconds).clamp(0.0, 1e15),
            process_seconds: seconds(self.process_seconds, other.process_seconds).clamp(0.0, 1e15),
            waiting_seconds: seconds(self.waiting_seconds, other.waiting_seconds).clamp(0.0, 1e15),
            ..self
        }
    }
}

impl Add for Work {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add, f64::add)
    }
}

/// Saturates at zero.
impl Sub for Work {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        self.zip(earlier, u64::saturating_sub, f64::sub)
    }
}
