//! Measures what a piece of the ladder's work costs.

use std::time::{Duration, Instant};

use spar_worker::{Session, ThreadTime};

use super::server_inference::ServerInference;

/// Stopping it gives the seconds that count against `ladder.time_share`, and adds the CPU time to the worker's counters.
pub(super) struct Stopwatch<'a> {
    session: &'a Session,
    server: Option<&'a ServerInference>,
    start: Instant,
    thread_time: ThreadTime,
}

impl<'a> Stopwatch<'a> {
    pub fn start(session: &'a Session, server: Option<&'a ServerInference>) -> Self {
        Self { session, server, start: Instant::now(), thread_time: ThreadTime::now() }
    }

    /// For work that was all on this thread: its CPU time.
    pub fn stop_local(self) -> f64 {
        self.count_cpu_time(ThreadTime::default()).as_secs_f64()
    }

    /// For work that waited for the server or an outside engine: the time that has passed without an outage of the
    /// server, or the CPU time if that is more. `of_helpers` is the time of any other threads that took part.
    pub fn stop_shared(self, of_helpers: ThreadTime) -> f64 {
        let outage = self.server.map_or(Duration::ZERO, ServerInference::take_outage_time);
        let elapsed = self.start.elapsed().saturating_sub(outage);
        elapsed.max(self.count_cpu_time(of_helpers)).as_secs_f64()
    }

    fn count_cpu_time(&self, of_helpers: ThreadTime) -> Duration {
        let used = self.thread_time.elapsed() + of_helpers;
        self.session.count_time(used);
        used.cpu
    }
}
