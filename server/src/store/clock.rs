//! The run's clock, against which its curves are drawn. It stands still while the run is paused or has no server.

use std::time::Instant;

use parking_lot::Mutex;
use sqlx::SqliteConnection;

use crate::error::Result;

/// The seconds when it was last started or stopped, and since when it has been going.
#[derive(Default)]
pub(crate) struct Clock(Mutex<(f64, Option<Instant>)>);

fn read(&(seconds, since): &(f64, Option<Instant>)) -> f64 {
    seconds + since.map_or(0.0, |since| since.elapsed().as_secs_f64())
}

impl Clock {
    /// Stops it at the latest time that any row records.
    pub(super) async fn restore(&self, db: &mut SqliteConnection) -> Result<()> {
        let select =
            "SELECT max(coalesce((SELECT seconds FROM generations ORDER BY number DESC LIMIT 1), 0.0),
                                 coalesce((SELECT seconds FROM readings ORDER BY id DESC LIMIT 1), 0.0),
                                 coalesce((SELECT seconds FROM events ORDER BY id DESC LIMIT 1), 0.0))";
        let seconds = sqlx::query_scalar(select).fetch_one(db).await?;
        *self.0.lock() = (seconds, None);
        Ok(())
    }

    pub fn set_going(&self, going: bool) {
        let mut state = self.0.lock();
        *state = (read(&state), going.then(Instant::now));
    }

    /// To the millisecond.
    pub fn seconds(&self) -> f64 {
        (read(&self.0.lock()) * 1000.0).round() / 1000.0
    }
}
