//! Detects a run that makes no progress although no role is missing or starved.

use std::time::Instant;

use spar_api::{AlarmKind, Directive, Generation, Job, Role, RunState};

use super::alarm::{AlarmId, RaisedAlarm, alarm};
use crate::{run::LiveRun, workers::Usage};

/// The ladder reports its work only after each opponent, so the evaluator gets this many times
/// `server.starved_seconds`.
const EVALUATOR_TIMEOUT_FACTOR: f64 = 5.0;
/// Workers recover from a shorter streak of failures by retrying.
const FAILING_SECONDS: f64 = 5.0;

/// Measures for how long something has held without a break.
#[derive(Default)]
struct Timer(Option<Instant>);

impl Timer {
    fn seconds_while(&mut self, holds: bool) -> f64 {
        self.0 = holds.then(|| self.0.unwrap_or_else(Instant::now));
        self.0.map_or(0.0, |since| since.elapsed().as_secs_f64())
    }
}

#[derive(Default)]
pub(super) struct StallDetector {
    /// The newest generation when the optimizer last reported a step.
    stepped_after: Option<Generation>,
    unsaved: Timer,
    mutual_wait: Timer,
    idle_evaluator: Timer,
}

impl StallDetector {
    /// `done` is the work since the last call, and `others` the alarms that may explain a stall already.
    pub fn alarm(
        &mut self,
        run: &LiveRun,
        directive: &Directive,
        done: &Usage,
        others: &[RaisedAlarm],
    ) -> Option<RaisedAlarm> {
        let explains = |alarm: &RaisedAlarm| {
            matches!(alarm.id, AlarmId::Missing(_) | AlarmId::Starved(_) | AlarmId::Kind(AlarmKind::DiskLow))
        };
        let is_watched = !directive.paused && !others.iter().any(explains);
        let found = [
            failing_requests(run),
            self.unsaved_steps(run, directive, done, is_watched),
            self.mutual_wait(run, directive, done, is_watched),
            self.idle_evaluator(run, directive, done, is_watched),
        ];
        found.into_iter().flatten().next()
    }

    fn unsaved_steps(
        &mut self,
        run: &LiveRun,
        directive: &Directive,
        done: &Usage,
        is_watched: bool,
    ) -> Option<RaisedAlarm> {
        let config = &run.active_config().config;
        let is_same_generation = self.stepped_after == Some(directive.newest);
        if done.of(Role::Optimizer).samples > 0 {
            self.stepped_after = Some(directive.newest);
        }
        // A deterministic run saves only at the end of each turn, however long that is.
        let is_due = directive.state == RunState::Running && !config.deterministic;
        let seconds = self.unsaved.seconds_while(is_watched && is_due && is_same_generation);
        (seconds > config.checkpoint.max_seconds + config.server.starved_seconds).then(|| {
            alarm(
                AlarmId::UnsavedSteps,
                format!("The optimizer has taken steps, but has saved none for {seconds:.0} s."),
                "It keeps diverging, losing its lease, or having its checkpoints refused.",
                "Read its log; lower training.learning_rate if it diverges, and raise server.lease_seconds if it is slow.",
            )
        })
    }

    fn mutual_wait(
        &mut self,
        run: &LiveRun,
        directive: &Directive,
        done: &Usage,
        is_watched: bool,
    ) -> Option<RaisedAlarm> {
        let is_waiting = directive.state == RunState::Running
            && directive.selfplay.is_none()
            && done.of(Role::Optimizer).samples == 0;
        let seconds = self.mutual_wait.seconds_while(is_watched && is_waiting);
        (seconds > run.active_config().config.server.starved_seconds).then(|| {
            alarm(
                AlarmId::MutualWait,
                format!("Self-play waits for the optimizer, which has taken no step for {seconds:.0} s."),
                "The optimizer hangs or keeps failing, or one step takes that long.",
                "Read the optimizer's log, and start it again; or lower training.batch_size.",
            )
        })
    }

    fn idle_evaluator(
        &mut self,
        run: &LiveRun,
        directive: &Directive,
        done: &Usage,
        is_watched: bool,
    ) -> Option<RaisedAlarm> {
        let is_match_overdue =
            run.store().last_holder(Job::Gate).is_some() && run.store().holder(Job::Gate).is_none();
        let has_work = directive.state == RunState::Finishing || is_match_overdue;
        let is_idle = done.of(Role::Evaluator).busy_seconds == 0.0;
        let seconds = self.idle_evaluator.seconds_while(is_watched && has_work && is_idle);
        (seconds > EVALUATOR_TIMEOUT_FACTOR * run.active_config().config.server.starved_seconds).then(|| {
            alarm(
                AlarmId::IdleEvaluator,
                format!("The evaluator has games to play, but has reported no work for {seconds:.0} s."),
                "It hangs or keeps failing, or an opponent takes that long.",
                "Read the evaluator's log, and start it again; `spar control stop` does not wait for one that is gone.",
            )
        })
    }
}

fn failing_requests(run: &LiveRun) -> Option<RaisedAlarm> {
    let streak = run.faults().failures()?;
    let seconds = streak.first.elapsed().as_secs_f64();
    (seconds > FAILING_SECONDS).then(|| {
        alarm(
            AlarmId::FailingRequests,
            format!("Workers' requests have been failing for {seconds:.0} s: {}.", streak.message),
            "The server's disk or device is full or faulty, or a model overflows.",
            "Read the server's log. Workers hold their games, and go on by themselves once a disk or a device is back.",
        )
    })
}
