//! Spreads a worker's requests over the servers that can answer them, and goes around those that fail.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::{Client, ClientError, Stop, api::ErrorCode, client};

/// A server that fails is left alone for this long, and for twice as long after each further failure.
const FIRST_REST: Duration = Duration::from_millis(20);
const LONGEST_REST: Duration = Duration::from_secs(30);

/// Who is asked next. Each server's share of the requests is inverse to the square of its latency, so that a slow
/// one takes a smaller share of the worker's time too, and is still asked often enough to be seen to speed up.
#[derive(Default)]
struct Turns(Vec<Turn>);

struct Turn {
    address: String,
    /// A running mean, in seconds.
    latency: Option<f64>,
    /// The server with the least is next.
    debt: f64,
    rest: Duration,
    rests_until: Instant,
    failed_at: Instant,
}

impl Turns {
    fn set(&mut self, addresses: &[String], now: Instant) {
        self.0.retain(|turn| addresses.contains(&turn.address));
        for address in addresses {
            if self.find(address).is_none() {
                let (address, rest) = (address.clone(), Duration::ZERO);
                self.0.push(Turn {
                    address,
                    latency: None,
                    debt: 0.0,
                    rest,
                    rests_until: now,
                    failed_at: now,
                });
            }
        }
    }

    fn find(&mut self, address: &str) -> Option<&mut Turn> {
        self.0.iter_mut().find(|turn| turn.address == address)
    }

    /// The one whose turn it is. If all are resting, the one that has failed least, and false.
    fn next(&mut self, now: Instant) -> (String, bool) {
        let fastest = self.0.iter().filter_map(|turn| turn.latency).reduce(f64::min).unwrap_or(1.0);
        let ready = self.0.iter_mut().filter(|turn| turn.rests_until <= now);
        let Some(turn) = ready.min_by(|a, b| a.debt.total_cmp(&b.debt)) else {
            let turn = self.0.iter_mut().min_by_key(|turn| turn.rests_until).expect("the run has a server");
            turn.rests_until = now + LONGEST_REST;
            return (turn.address.clone(), false);
        };
        let (address, paid) = (turn.address.clone(), turn.debt);
        turn.debt += (turn.latency.unwrap_or(fastest) / fastest).powi(2).min(1000.0);
        // One request finds out whether it is back, so that a server that hangs holds up only that one.
        turn.rests_until = now + turn.rest;
        self.0.iter_mut().for_each(|turn| turn.debt = (turn.debt - paid).max(0.0));
        (address, true)
    }

    fn answered(&mut self, address: &str, took: Duration, now: Instant) {
        let (Some(turn), took) = (self.find(address), took.as_secs_f64().max(1e-6)) else { return };
        turn.latency = Some(turn.latency.map_or(took, |mean| mean + 0.2 * (took - mean)));
        (turn.rest, turn.rests_until) = (Duration::ZERO, now);
    }

    /// Returns whether it has just gone from a hiccup to an outage.
    fn failed(&mut self, address: &str, took: Duration, now: Instant) -> bool {
        // Requests that were under way together fail together, and count once.
        let Some(turn) = self.find(address).filter(|turn| now - turn.failed_at >= took) else { return false };
        let before = turn.rest;
        turn.failed_at = now;
        turn.rest = (2 * before).max(2 * took).clamp(FIRST_REST, LONGEST_REST);
        turn.rests_until = now + turn.rest;
        before < Duration::from_secs(1) && turn.rest >= Duration::from_secs(1)
    }
}

/// The run's server and its inference servers. Clones share what is known of them.
#[derive(Clone)]
pub(crate) struct Spread {
    home: Client,
    halt: Stop,
    turns: Arc<Mutex<Turns>>,
}

impl Spread {
    pub fn new(home: &Client, halt: &Stop) -> Self {
        let spread = Self { home: home.clone(), halt: halt.clone(), turns: Arc::default() };
        spread.set_others(Vec::new());
        spread
    }

    pub fn set_others(&self, mut addresses: Vec<String>) {
        addresses.retain(|address| {
            let usable =
                self.home.at(address).inspect_err(|why| tracing::warn!("not using {address}: {why}"));
            usable.is_ok()
        });
        addresses.push(self.home.server().to_string());
        self.turns.lock().set(&addresses, Instant::now());
    }

    /// Posts a frame to one server after another, until one answers or the session halts.
    pub fn exchange_frames(&self, path: &str, frame: Vec<u8>) -> Result<Bytes, ClientError> {
        let (frame, mut timeout) = (Bytes::from(frame), self.home.timeout);
        loop {
            let mut turns = self.turns.lock();
            if turns.0.len() == 1 {
                drop(turns);
                return self.home.exchange_frames(path, frame);
            }
            let (address, is_ready) = turns.next(Instant::now());
            drop(turns);
            if !is_ready {
                self.halt.sleep(Duration::from_millis(200));
            }
            let (mut client, start) =
                (self.home.at(&address).map_err(ClientError::Unexpected)?, Instant::now());
            client.timeout = timeout;
            let error = match client.exchange_frames(path, frame.clone()) {
                Ok(reply) => {
                    self.turns.lock().answered(&address, start.elapsed(), Instant::now());
                    return Ok(reply);
                }
                Err(error) => error,
            };
            // Another run's server may have taken an inference server's port, which must not end this worker.
            let is_about_the_model = |code| matches!(code, ErrorCode::Stale | ErrorCode::NotFinite);
            let is_final = matches!(&error, ClientError::Refused(refusal) if is_about_the_model(refusal.code))
                || (address == self.home.server().to_string()
                    && !matches!(error, ClientError::Unavailable(_)));
            if is_final {
                return Err(error);
            }
            if self.halt.is_set() {
                return Err(ClientError::Unavailable(address));
            }
            if start.elapsed() >= timeout {
                timeout = client::longer(timeout);
            }
            if self.turns.lock().failed(&address, start.elapsed(), Instant::now()) {
                tracing::warn!("sending positions elsewhere than {address}: {error}");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 requests, one a millisecond, go to each server. One with no latency fails.
    fn shares(turns: &mut Turns, now: &mut Instant, latencies: [Option<u64>; 3]) -> [u32; 3] {
        let mut counts = [0; 3];
        for _ in 0..1000 {
            *now += Duration::from_millis(1);
            let address = turns.next(*now).0;
            let index: usize = address.parse().unwrap();
            counts[index] += 1;
            match latencies[index] {
                Some(latency) => turns.answered(&address, Duration::from_millis(latency), *now),
                None => drop(turns.failed(&address, Duration::ZERO, *now)),
            }
        }
        counts
    }

    #[test]
    fn requests_follow_speed_avoid_a_dead_server_and_return_to_it() {
        let (mut turns, mut now) = (Turns::default(), Instant::now());
        turns.set(&["0", "1", "2"].map(String::from), now);
        let [a, b, slow] = shares(&mut turns, &mut now, [Some(2), Some(2), Some(20)]);
        assert!(a.abs_diff(b) <= 1 && (3..10).contains(&slow), "{a} {b} {slow}");
        let [dead, _, _] = shares(&mut turns, &mut now, [None, Some(2), Some(20)]);
        assert!((1..10).contains(&dead), "{dead}");
        now += LONGEST_REST;
        let [back, b, _] = shares(&mut turns, &mut now, [Some(2), Some(2), Some(20)]);
        assert!(back.abs_diff(b) <= 2, "{back} {b}");
    }

    #[test]
    fn when_all_have_failed_each_is_tried_again_in_turn() {
        let (mut turns, now) = (Turns::default(), Instant::now());
        turns.set(&["0", "1"].map(String::from), now);
        let now = now + Duration::from_secs(10);
        for address in ["0", "1"] {
            turns.failed(address, Duration::from_secs(10), now);
        }
        assert_eq!([turns.next(now), turns.next(now)], [("0".into(), false), ("1".into(), false)]);
    }
}
