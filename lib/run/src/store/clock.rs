//! The run's clock, against which its curves are drawn. It stands still while the run is paused or has no server.

use std::time::Instant;

use parking_lot::Mutex;
use sqlx::SqliteConnection;

use crate::error::Result;

/// Seconds of training over the run's whole life.
#[derive(Default)]
pub struct RunClock(Mutex<Stopwatch>);

#[derive(Default)]
struct Stopwatch {
    /// The reading when it was last started or stopped.
    seconds: f64,
    running_since: Option<Instant>,
}

impl Stopwatch {
    fn read(&self) -> f64 {
        self.seconds + self.running_since.map_or(0.0, |since| since.elapsed().as_secs_f64())
    }
}

impl RunClock {
    /// Sets the clock, stopped, to the latest time that any row records.
    pub(super) async fn restore(&self, db: &mut SqliteConnection) -> Result<()> {
        let select =
            "SELECT max(coalesce((SELECT seconds FROM generations ORDER BY number DESC LIMIT 1), 0.0),
                                 coalesce((SELECT seconds FROM readings ORDER BY id DESC LIMIT 1), 0.0),
                                 coalesce((SELECT seconds FROM events ORDER BY id DESC LIMIT 1), 0.0))";
        let seconds = sqlx::query_scalar(select).fetch_one(db).await?;
        *self.0.lock() = Stopwatch { seconds, running_since: None };
        Ok(())
    }

    /// Starts or stops the clock.
    pub fn set_going(&self, going: bool) {
        let mut state = self.0.lock();
        *state = Stopwatch { seconds: state.read(), running_since: going.then(Instant::now) };
    }

    /// Its reading, rounded to the millisecond.
    pub fn seconds(&self) -> f64 {
        (self.0.lock().read() * 1000.0).round() / 1000.0
    }
}
