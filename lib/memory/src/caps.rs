//! Divides the memory that is left among the things that grow with a run.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use spar_config::Config;
use spar_model::Shape;

use crate::{Demand, MemoryLimit, Strictness, Workload, allocator, bytes::Bytes};

/// The network may not grow into this share of what is left, if the replay window could use it.
const WINDOW_SHARE: f64 = 0.35;
/// The same for self-play's search trees.
const SEARCH_SHARE: f64 = 0.25;
/// Simulations grow without end. Room is kept for those of a run of so many positions.
const LONG_RUN_POSITIONS: u64 = 200_000_000;

/// Upper bounds on what grows with a run, so that it stays within one process's memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Caps {
    /// The most weights in the network, if that is smaller than the config allows.
    pub weights: Option<u64>,
    /// The most positions in the replay window.
    pub window: u64,
    /// The most simulations per move in self-play.
    pub simulations: u32,
    /// Whether these hold only if the allocator keeps no large blocks that have been freed.
    pub is_tight: bool,
}

impl Caps {
    /// Makes the allocator return large freed blocks to the system, if the caps depend on that.
    pub fn tune_allocator(&self) {
        if self.is_tight {
            allocator::release_freed_blocks();
        }
    }

    /// Keeps the replay window within its cap.
    pub fn limit_window(&self, config: &mut Config) {
        config.replay.max_positions = config.replay.max_positions.min(self.window);
        config.replay.min_positions = config.replay.min_positions.min(self.window);
    }
}

impl Workload {
    /// The caps for a run that starts with this demand. It warns of those that are lower than the config asks for.
    pub fn caps(&self, start: Demand<'_>) -> Caps {
        let config = start.config;
        let exceeded = self.exceeded(start, start, 1.0, Strictness::Peak);
        if let Some((needed, limit)) = exceeded {
            warn_once(format!("memory may run out: this process may need {needed}, and {limit}"));
        }
        // A run that passed only the lower estimate may have been training on a full window, so it keeps half the room.
        let (strictness, share) =
            if exceeded.is_some() { (Strictness::Least, 0.5) } else { (Strictness::Peak, 1.0) };
        let fits = |demand, share| self.exceeded(start, demand, share, strictness).is_none();
        let largest_window = |demand: Demand<'_>, share| {
            largest(start.window, config.replay.max_positions, |window| {
                fits(start.at(demand.shape, window, demand.simulations), share)
            })
        };
        let most_simulations = |demand: Demand<'_>, most: u32, share| {
            let fits = |count: u64| fits(start.at(demand.shape, demand.window, count as u32), share);
            largest(start.simulations.into(), most.into(), fits) as u32
        };

        let mut end = start;
        end.window = largest_window(start, WINDOW_SHARE * share);
        end.simulations =
            most_simulations(start, config.simulations(LONG_RUN_POSITIONS), SEARCH_SHARE * share);
        end.shape = self.largest_network(end);
        // Returning freed blocks slows training from the first step, which a longer window is not worth.
        let is_tight = !self.has_room_for_freed_blocks(end);
        end.window = largest(end.window, config.replay.max_positions, |window| {
            let demand = start.at(end.shape, window, end.simulations);
            fits(demand, share) && (is_tight || self.has_room_for_freed_blocks(demand))
        });
        end.simulations = most_simulations(end, u32::MAX, share);

        let whole_window = start.at(end.shape, config.replay.max_positions, start.simulations);
        if end.window < config.replay.max_positions && self.optimizer.is_some() {
            let cause = self.exceeded(start, whole_window, 1.0, Strictness::Peak);
            let cause = cause.map_or_else(
                || "memory is short".into(),
                |(needed, limit)| format!("that would need {needed} of memory, and {limit}"),
            );
            warn_once(format!(
                "the replay window will stop at {} positions, short of replay.max_positions = {}: {cause}",
                end.window, config.replay.max_positions
            ));
        }
        let is_capped = config.next_shape(end.shape, u64::MAX).is_some();
        Caps {
            weights: is_capped.then(|| end.shape.weight_count() as u64),
            window: end.window,
            simulations: end.simulations,
            is_tight,
        }
    }

    /// The last size that fits, of those that the network would grow through.
    fn largest_network(&self, mut demand: Demand<'_>) -> Shape {
        while let Some(next) = demand.config.next_shape(demand.shape, u64::MAX) {
            let grown = demand.with_shape(next);
            if let Some((needed, limit)) = self.exceeded(grown, grown, 1.0, Strictness::Peak) {
                let last = demand.shape.size();
                let next = next.size();
                warn_once(format!(
                    "the network will not grow beyond {last}: {next} would need {needed} of memory, and {limit}"
                ));
                break;
            }
            demand = grown;
        }
        demand.shape
    }

    /// The need and the limit, if `end` takes more than this share of the room that `start` leaves under any limit.
    fn exceeded(
        &self,
        start: Demand<'_>,
        end: Demand<'_>,
        share: f64,
        strictness: Strictness,
    ) -> Option<(Bytes, MemoryLimit)> {
        self.limits.iter().find_map(|&limit| {
            let before = self.need(start, limit, strictness);
            let needed = self.need(end, limit, strictness);
            (needed - before > share * (limit.bytes as f64 - before)).then_some((Bytes(needed), limit))
        })
    }
}

/// Binary search for the largest number in `least..=most` that fits, or else `least`.
fn largest(mut least: u64, mut most: u64, fits: impl Fn(u64) -> bool) -> u64 {
    while least < most {
        let middle = most - (most - least) / 2;
        if fits(middle) {
            least = middle;
        } else {
            most = middle - 1;
        }
    }
    least
}

/// Logs each warning once, although every role of a process works out the same caps whenever it joins.
fn warn_once(message: String) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    // The figures after the colon may differ from one time to the next.
    let finding = message.split(':').next().unwrap_or_default();
    if GIVEN.lock().insert(finding.to_owned()) {
        tracing::warn!("{message}");
    }
}
