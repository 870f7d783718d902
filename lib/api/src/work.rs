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
    /// Seconds at work, summed over its threads. Waiting for games, a core or the server does not count.
    pub busy_seconds: f64,
    /// Seconds that self-play's threads waited for answers, the optimizer for games, or requests for a device.
    pub waiting_seconds: f64,
    /// The seconds that this worker expects to need once training ends. `--time` sets them aside.
    pub closing_seconds: f64,
    /// From an optimizer on a GPU: the samples that it has trained, plus those that it can soon catch up with.
    /// Self-play pauses while the run's positions times `replay.reuse` are more than this.
    pub pause_threshold: Option<u64>,
    /// The number of weights in the largest network that it has memory for, if the run's could outgrow that.
    pub max_weights: Option<u64>,
    /// From an optimizer that has saved all its steps and waits for games: the run's positions that it has read.
    pub waiting_at_position: Option<u64>,
    /// The cores that its process may use.
    pub cores: u32,
}

impl Work {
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
