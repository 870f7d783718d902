//! Rate-limits the dashboard and other readers, so that they cannot slow the run down.

use std::{sync::Arc, time::Duration};

use dashmap::DashMap;
use spar_api::ErrorCode;
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    time::{Instant, sleep, timeout},
};

use crate::error::{HttpError, Result};

/// Each second spent on answers is charged as this many, so readers get a fifth of the time.
const PRICE: u32 = 5;
/// Answers take this long in all before any is delayed, so that a page loads at full speed.
const BURST: Duration = Duration::from_secs(2);
/// An answer that takes longer has met a stalled disk or a stopped process, which must not lock readers out.
const MAX_CHARGE: Duration = Duration::from_secs(1);
/// Shorter than the dashboard waits for an answer.
const MAX_WAIT: Duration = Duration::from_secs(15);

/// A leaky bucket of time.
struct Bucket {
    empty_at: Instant,
}

impl Bucket {
    /// How long the next answer must wait.
    fn delay(&self, now: Instant) -> Duration {
        self.empty_at.saturating_duration_since(now).saturating_sub(PRICE * BURST)
    }

    fn charge(&mut self, start: Instant, took: Duration) {
        let rest = (PRICE - 1) * took.min(MAX_CHARGE);
        self.empty_at = self.empty_at.max(start) + took + rest;
    }
}

/// Answers one request at a time, within a share of the time.
pub struct Throttle {
    /// Only the first of each route's queue waits for the bucket, so a flood on one route delays another by one answer.
    queues: DashMap<String, Arc<Mutex<()>>>,
    bucket: Arc<Mutex<Bucket>>,
}

impl Throttle {
    pub fn new() -> Self {
        let bucket = Bucket { empty_at: Instant::now() };
        Self { queues: DashMap::new(), bucket: Arc::new(Mutex::new(bucket)) }
    }

    /// Runs `answer` when its turn comes. `route` must be one of a fixed set.
    pub async fn run<T: Send + 'static>(
        &self,
        route: &str,
        answer: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        let Ok(mut bucket) = timeout(MAX_WAIT, self.turn(route)).await else {
            let message = "the server has more readers than it has time for; ask less often, or for less";
            return Err(HttpError::new(ErrorCode::Overloaded, message));
        };
        // A task of its own: a query runs on after its client has gone, and must still be charged.
        let answering = tokio::spawn(async move {
            let start = Instant::now();
            let answer = answer.await;
            bucket.charge(start, start.elapsed());
            answer
        });
        answering.await.map_err(HttpError::internal)
    }

    async fn turn(&self, route: &str) -> OwnedMutexGuard<Bucket> {
        let queue = self.queues.entry(route.to_owned()).or_default().clone();
        let _first = queue.lock().await;
        let bucket = self.bucket.clone().lock_owned().await;
        let delay = bucket.delay(Instant::now());
        // Even a sleep of no time waits for the timer's next tick.
        if !delay.is_zero() {
            sleep(delay).await;
        }
        bucket
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds that pass while `count` answers of `millis` each are given, `pause` apart.
    fn seconds_for(count: u32, millis: u64, pause: Duration) -> u64 {
        let start = Instant::now();
        let took = Duration::from_millis(millis);
        let mut bucket = Bucket { empty_at: start };
        let mut now = start;
        for _ in 0..count {
            now += bucket.delay(now);
            bucket.charge(now, took);
            now += took + pause;
        }
        (now - start).as_secs()
    }

    #[test]
    fn a_flood_gets_its_burst_and_then_a_fifth_of_the_time() {
        assert_eq!(seconds_for(20, 100, Duration::ZERO), 2);
        assert_eq!(seconds_for(1021, 100, Duration::ZERO), 500);
    }

    #[test]
    fn a_page_that_asks_each_second_never_waits() {
        assert_eq!(seconds_for(1000, 200, Duration::from_secs(1)), 1200);
    }

    #[test]
    fn a_stalled_answer_does_not_lock_readers_out() {
        assert_eq!(seconds_for(2, 60_000, Duration::ZERO), 120);
    }
}
