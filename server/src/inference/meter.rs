//! What a batcher's device has done.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use spar_api::Work;

#[derive(Default)]
struct State {
    work: Work,
    lanes_at_work: u32,
    counted_until: Option<Instant>,
}

/// What counts as a device's busy time.
#[derive(Clone, Copy)]
enum Basis {
    /// The time that its lanes spend in batches, on so many cores.
    Cores(u32),
    /// The time that its positions would have taken in full batches. A GPU that is given small ones is always at work,
    /// and has most of its capacity left.
    Capacity,
}

/// Shared by the lanes of one device.
pub(crate) struct Meter {
    basis: Basis,
    state: Mutex<State>,
}

impl Meter {
    pub fn of_cores(cores: u32) -> Self {
        Self { basis: Basis::Cores(cores), state: Mutex::default() }
    }

    pub fn of_gpu() -> Self {
        Self { basis: Basis::Capacity, state: Mutex::default() }
    }

    /// Counts the busy time up to now, and then applies a change.
    fn update(&self, change: impl FnOnce(&mut State)) -> Work {
        let mut state = self.state.lock();
        let now = Instant::now();
        let passed = state.counted_until.replace(now).map_or(0.0, |since| (now - since).as_secs_f64());
        if let Basis::Cores(cores) = self.basis {
            state.work.busy_seconds += passed * f64::from(state.lanes_at_work.min(cores));
        }
        change(&mut state);
        state.work
    }

    /// Counts a batch that could have held `room` positions. Each request comes with its size and its wait.
    pub fn count_batch(&self, requests: impl Iterator<Item = (usize, Duration)>, room: usize) {
        let mut batch = Work::default();
        for (positions, waited) in requests {
            batch.requests += 1;
            batch.evaluations += positions as u64;
            batch.waiting_seconds += waited.as_secs_f64();
        }
        batch.batch_room = batch.evaluations.max(room as u64);
        self.update(|state| state.work = state.work + batch);
    }

    /// Times a lane's work on a batch.
    pub fn time<T>(&self, run: impl FnOnce() -> T) -> T {
        self.update(|state| state.lanes_at_work += 1);
        let outcome = run();
        self.update(|state| state.lanes_at_work -= 1);
        outcome
    }

    /// Counts how long a batch's positions would have taken in full batches.
    pub fn count_useful_seconds(&self, seconds: f64) {
        if let Basis::Capacity = self.basis {
            self.update(|state| state.work.busy_seconds += seconds);
        }
    }

    /// Since it was made.
    pub fn work(&self) -> Work {
        let cores = match self.basis {
            Basis::Cores(cores) => cores,
            Basis::Capacity => 1,
        };
        Work { cores, ..self.update(|_| ()) }
    }
}
