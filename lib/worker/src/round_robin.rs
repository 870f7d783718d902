//! Chooses the server for the next request: a smooth weighted round-robin, with exponential backoff after failures.
//!
//! A server's weight is `(fastest latency / its latency)²`. The square gives a slow server a smaller share of the
//! worker's time, and not only of its requests. Each request adds `1 / weight` to its server's deficit, and the server
//! with the smallest deficit is next, so the servers' requests interleave evenly. This is stride scheduling
//! (Waldspurger and Weihl, 1995). There is no IO and no clock here: the caller passes the time.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

const MIN_BACKOFF: Duration = Duration::from_millis(20);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A backoff of this length is an outage, which is worth a warning.
const OUTAGE_BACKOFF: Duration = Duration::from_secs(1);
/// The most that one request adds to a deficit, so that a slow server is still asked, and is noticed if it speeds up.
const MAX_COST: f64 = 1000.0;
/// The weight of the newest request in the exponential moving average (EMA) of a server's latency.
const LATENCY_EMA_RATE: f64 = 0.2;

#[derive(Default)]
pub(crate) struct RoundRobin(Vec<ServerState>);

struct ServerState {
    address: String,
    /// The EMA of its latency in seconds, once it has answered.
    latency: Option<f64>,
    deficit: f64,
    /// The current pause between requests to it, which is zero while it answers.
    backoff: Duration,
    /// The pauses after its next failures.
    next_backoffs: ExponentialBackoff,
    ready_at: Instant,
    failed_at: Instant,
}

/// Pauses that start at `first` and double.
fn backoffs_from(first: Duration) -> ExponentialBackoff {
    let doubling = ExponentialBuilder::new().with_max_delay(MAX_BACKOFF).without_max_times();
    doubling.with_min_delay(first.min(MAX_BACKOFF)).build()
}

impl RoundRobin {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Replaces the list of servers, and keeps what is known of those that stay.
    pub fn set(&mut self, addresses: &[String], now: Instant) {
        self.0.retain(|server| addresses.contains(&server.address));
        for address in addresses {
            if self.find(address).is_none() {
                self.0.push(ServerState {
                    address: address.clone(),
                    latency: None,
                    deficit: 0.0,
                    backoff: Duration::ZERO,
                    next_backoffs: backoffs_from(MIN_BACKOFF),
                    ready_at: now,
                    failed_at: now,
                });
            }
        }
    }

    fn find(&mut self, address: &str) -> Option<&mut ServerState> {
        self.0.iter_mut().find(|server| server.address == address)
    }

    /// The next server, and whether it is ready. If all are backing off, it is the one whose backoff ends first.
    pub fn next(&mut self, now: Instant) -> (String, bool) {
        let fastest = self.0.iter().filter_map(|server| server.latency).reduce(f64::min).unwrap_or(1.0);
        let ready = self.0.iter_mut().filter(|server| server.ready_at <= now);
        let Some(chosen) = ready.min_by(|a, b| a.deficit.total_cmp(&b.deficit)) else {
            let soonest =
                self.0.iter_mut().min_by_key(|server| server.ready_at).expect("the run has a server");
            soonest.ready_at = now + MAX_BACKOFF;
            return (soonest.address.clone(), false);
        };
        let address = chosen.address.clone();
        let smallest_deficit = chosen.deficit;
        chosen.deficit += (chosen.latency.unwrap_or(fastest) / fastest).powi(2).min(MAX_COST);
        // After a failure, a single request probes whether it is back, so a server that hangs holds up only that one.
        chosen.ready_at = now + chosen.backoff;
        // Deficits count from the smallest, so a server that joins or returns does not get a burst of requests.
        for server in &mut self.0 {
            server.deficit = (server.deficit - smallest_deficit).max(0.0);
        }
        (address, true)
    }

    pub fn record_success(&mut self, address: &str, took: Duration, now: Instant) {
        let Some(server) = self.find(address) else { return };
        let took = took.as_secs_f64().max(1e-6);
        server.latency = Some(server.latency.map_or(took, |mean| mean + LATENCY_EMA_RATE * (took - mean)));
        server.backoff = Duration::ZERO;
        server.next_backoffs = backoffs_from(MIN_BACKOFF);
        server.ready_at = now;
    }

    /// Backs off from a server. Returns whether this failure is the one that makes it an outage.
    pub fn record_failure(&mut self, address: &str, took: Duration, now: Instant) -> bool {
        let Some(server) = self.find(address) else { return false };
        // Requests that were under way together fail together, and count once.
        if now - server.failed_at < took {
            return false;
        }
        let was_outage = server.backoff >= OUTAGE_BACKOFF;
        server.backoff = server.next_backoffs.next().unwrap_or(MAX_BACKOFF);
        // A failure that took long, such as a timeout, is not risked again for twice as long.
        if server.backoff < 2 * took {
            server.next_backoffs = backoffs_from(2 * took);
            server.backoff = server.next_backoffs.next().unwrap_or(MAX_BACKOFF);
        }
        server.failed_at = now;
        server.ready_at = now + server.backoff;
        !was_outage && server.backoff >= OUTAGE_BACKOFF
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 requests, one a millisecond, go to each server. One with no latency fails.
    fn shares(servers: &mut RoundRobin, now: &mut Instant, latencies: [Option<u64>; 3]) -> [u32; 3] {
        let mut counts = [0; 3];
        for _ in 0..1000 {
            *now += Duration::from_millis(1);
            let address = servers.next(*now).0;
            let index: usize = address.parse().unwrap();
            counts[index] += 1;
            match latencies[index] {
                Some(latency) => servers.record_success(&address, Duration::from_millis(latency), *now),
                None => drop(servers.record_failure(&address, Duration::ZERO, *now)),
            }
        }
        counts
    }

    #[test]
    fn requests_follow_speed_avoid_a_dead_server_and_return_to_it() {
        let mut servers = RoundRobin::default();
        let mut now = Instant::now();
        servers.set(&["0", "1", "2"].map(String::from), now);
        let [a, b, slow] = shares(&mut servers, &mut now, [Some(2), Some(2), Some(20)]);
        assert!(a.abs_diff(b) <= 1 && (3..10).contains(&slow), "{a} {b} {slow}");
        let [dead, _, _] = shares(&mut servers, &mut now, [None, Some(2), Some(20)]);
        assert!((1..10).contains(&dead), "{dead}");
        now += MAX_BACKOFF;
        let [back, b, _] = shares(&mut servers, &mut now, [Some(2), Some(2), Some(20)]);
        assert!(back.abs_diff(b) <= 2, "{back} {b}");
    }

    #[test]
    fn when_all_have_failed_each_is_tried_again_in_turn() {
        let mut servers = RoundRobin::default();
        let now = Instant::now();
        servers.set(&["0", "1"].map(String::from), now);
        let now = now + Duration::from_secs(10);
        for address in ["0", "1"] {
            servers.record_failure(address, Duration::from_secs(10), now);
        }
        assert_eq!([servers.next(now), servers.next(now)], [("0".into(), false), ("1".into(), false)]);
    }

    #[test]
    fn the_backoff_doubles_outlasts_a_slow_failure_and_ends_with_a_success() {
        let mut servers = RoundRobin::default();
        let mut now = Instant::now();
        servers.set(&["0".into()], now);
        let mut fail = |servers: &mut RoundRobin, took_ms| {
            now += Duration::from_secs(100);
            servers.record_failure("0", Duration::from_millis(took_ms), now);
            (servers.0[0].backoff.as_secs_f64() * 1000.0).round() as u64
        };
        let backoffs = [0, 0, 0, 500, 0, 20_000, 0].map(|took_ms| fail(&mut servers, took_ms));
        assert_eq!(backoffs, [20, 40, 80, 1000, 2000, 30_000, 30_000]);
        servers.record_success("0", Duration::ZERO, Instant::now());
        assert_eq!(fail(&mut servers, 0), 20);
    }
}
