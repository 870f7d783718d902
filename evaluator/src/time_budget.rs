//! The share of the machine's time, and of the run's `--time`, that the evaluator may take.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use spar_api::RunState;
use spar_worker::Session;

/// With less of the run left than this, a result has to be sent now to arrive in time.
const REPORTING_SECONDS: f64 = 0.4;

/// The evaluator's two threads.
#[derive(Clone, Copy)]
pub(crate) enum Activity {
    Gate,
    Ladder,
}

/// Throttles the gate and the ladder, and tells the server how long they need at the end of a run.
pub(crate) struct TimeBudget<'a> {
    pub session: &'a Session,
    /// Indexed by [`Activity`].
    reserved_seconds: Mutex<[f64; 2]>,
}

impl<'a> TimeBudget<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self { session, reserved_seconds: Mutex::default() }
    }

    /// Whether the run is about to end, so that a partial result must be reported now.
    pub fn is_deadline_near(&self) -> bool {
        self.session.directive().seconds_left.is_some_and(|left| left < REPORTING_SECONDS)
    }

    /// Asks the server to end training this much earlier, so that the last weights can be gated or rated within `--time`.
    pub fn reserve(&self, activity: Activity, time: Duration) {
        let mut seconds = self.reserved_seconds.lock();
        seconds[activity as usize] = time.as_secs_f64();
        self.session.count(|work| work.closing_seconds = seconds.iter().sum());
    }

    /// The run's clock.
    pub fn run_time(&self) -> Duration {
        Duration::try_from_secs_f64(self.session.directive().seconds).unwrap_or_default()
    }

    /// The rest after some work that gives a duty cycle of `share`.
    pub fn rest_after(busy: Duration, share: f64) -> Duration {
        busy.mul_f64(1.0 / share - 1.0)
    }

    /// Sleeps. It wakes early once the run is no longer running, so that the last weights do not wait.
    pub fn rest(&self, time: Duration) {
        let start = Instant::now();
        while start.elapsed() < time && self.session.directive().state == RunState::Running {
            if self.session.halt.sleep(Duration::from_millis(20)) {
                return;
            }
        }
    }
}
