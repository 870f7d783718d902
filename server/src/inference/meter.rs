//! What a batcher's device has done.

use std::time::Duration;

use parking_lot::Mutex;
use spar_api::Work;
use spar_worker::ThreadTime;

/// What counts as a device's busy time.
#[derive(Clone, Copy)]
enum Basis {
    /// The CPU time of its lanes' batches, on so many cores.
    Cores(u32),
    /// The time that its positions would have taken in full batches. A GPU that is given small ones is always at work,
    /// and has most of its capacity left.
    Capacity,
}

/// Shared by the lanes of one device.
pub(crate) struct Meter {
    basis: Basis,
    work: Mutex<Work>,
}

impl Meter {
    pub fn of_cores(cores: u32) -> Self {
        Self { basis: Basis::Cores(cores), work: Mutex::default() }
    }

    pub fn of_gpu() -> Self {
        Self { basis: Basis::Capacity, work: Mutex::default() }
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
        let mut work = self.work.lock();
        *work = *work + batch;
    }

    /// Times a lane's work on a batch.
    pub fn time<T>(&self, run: impl FnOnce() -> T) -> T {
        let Basis::Cores(_) = self.basis else { return run() };
        let start = ThreadTime::now();
        let outcome = run();
        start.elapsed().add_to(&mut self.work.lock());
        outcome
    }

    /// Counts how long a batch's positions would have taken in full batches.
    pub fn count_useful_seconds(&self, seconds: f64) {
        if let Basis::Capacity = self.basis {
            self.work.lock().busy_seconds += seconds;
        }
    }

    /// Since it was made.
    pub fn work(&self) -> Work {
        let cores = match self.basis {
            Basis::Cores(cores) => cores,
            Basis::Capacity => 1,
        };
        Work { cores, ..*self.work.lock() }
    }
}
