//! What a batcher's device has done.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use spar_protocol::api::Work;

#[derive(Default)]
struct State {
    work: Work,
    at_work: u32,
    counted_until: Option<Instant>,
}

/// Shared by the lanes of one device.
pub(crate) struct Meter {
    /// How many lanes it can serve at once: a CPU's cores, or 1 for a GPU.
    units: u32,
    state: Mutex<State>,
}

impl Meter {
    pub fn new(units: u32) -> Self {
        Self { units, state: Mutex::default() }
    }

    /// Counts the busy time up to now, and then applies a change.
    fn update(&self, change: impl FnOnce(&mut State)) -> Work {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let passed = state.counted_until.replace(now).map_or(0.0, |since| (now - since).as_secs_f64());
        state.work.busy_seconds += passed * f64::from(state.at_work.min(self.units));
        change(&mut state);
        state.work
    }

    /// Times a batch that could have held `room` positions. Each request comes with its size and its wait.
    pub fn time<T>(
        &self,
        requests: impl Iterator<Item = (usize, Duration)>,
        room: usize,
        run: impl FnOnce() -> T,
    ) -> T {
        let mut batch = Work::default();
        for (positions, waited) in requests {
            batch.requests += 1;
            batch.evaluations += positions as u64;
            batch.waiting_seconds += waited.as_secs_f64();
        }
        batch.batch_room = batch.evaluations.max(room as u64);
        self.update(|state| (state.work, state.at_work) = (state.work + batch, state.at_work + 1));
        let outcome = run();
        self.update(|state| state.at_work -= 1);
        outcome
    }

    /// Since it was made.
    pub fn work(&self) -> Work {
        Work { cores: self.units, ..self.update(|_| ()) }
    }
}
