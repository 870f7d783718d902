//! Alarms about the run's processes and its disk, which only the server can see.

use std::time::{Duration, Instant};

use spar_api::{AlarmKind, Directive, Generation, Role, RunState};
use spar_run::repair_command;

use super::alarm::{AlarmId, RaisedAlarm, alarm};
use crate::{run::LiveRun, workers::Usage};

const MISSING: Duration = Duration::from_secs(15);
/// A fault that lasts only a moment is shown for this long.
const REMEMBERED: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Health {
    /// When it last happened, and the newest generation then.
    not_finite: Option<(Instant, Generation)>,
    fell_back: Option<Instant>,
    /// Since when self-play and the optimizer have had work to do, and done none.
    idle: [Option<Instant>; 2],
}

impl Health {
    /// `done` is the work since the last call.
    pub fn alarms(&mut self, run: &LiveRun, directive: &Directive, done: &Usage) -> Vec<RaisedAlarm> {
        let mut alarms = Vec::from_iter(disk_low(run));
        alarms.extend(damaged(run));
        alarms.extend(self.not_finite(directive, done));
        let needed: &[Role] = match directive.state {
            RunState::Running => &[Role::SelfPlay, Role::Optimizer, Role::Evaluator],
            RunState::Finishing => &[Role::Evaluator],
            _ => &[],
        };
        alarms.extend(
            needed.iter().filter(|&&role| run.workers().silence(role) > MISSING).map(|&role| missing(role)),
        );
        alarms.extend(self.starved(run, directive, done));
        alarms.extend(self.fell_back(done));
        alarms
    }

    /// It stays up for as long as training has not got past the fault.
    fn not_finite(&mut self, directive: &Directive, done: &Usage) -> Option<RaisedAlarm> {
        if done.total().not_finite > 0 {
            self.not_finite = Some((Instant::now(), directive.newest));
        }
        let (at, newest) = self.not_finite?;
        if at.elapsed() >= REMEMBERED && newest != directive.newest {
            return None;
        }
        Some(alarm(
            AlarmId::Kind(AlarmKind::NotFinite),
            "The optimizer met gradients that were not finite or losses that had diverged, and dropped those steps.",
            "The learning rate is probably too high.",
            "Lower training.learning_rate. Until then the optimizer halves it each time, and goes on from the last checkpoint.",
        ))
    }

    fn fell_back(&mut self, done: &Usage) -> Option<RaisedAlarm> {
        if done.total().fallbacks > 0 {
            self.fell_back = Some(Instant::now());
        }
        if self.fell_back?.elapsed() >= REMEMBERED {
            return None;
        }
        Some(alarm(
            AlarmId::Kind(AlarmKind::BackendFellBack),
            format!(
                "A fast backend on {} fell back to fp32, which is several times slower.",
                done.fallback_host
            ),
            "The weights have grown too large for 8 or 16 bits, or the device is faulty.",
            "Read that host's log, and raise training.weight_decay or lower training.learning_rate.",
        ))
    }

    fn starved(&mut self, run: &LiveRun, directive: &Directive, done: &Usage) -> Option<RaisedAlarm> {
        let selfplay = done.of(Role::SelfPlay);
        let optimizer = done.of(Role::Optimizer);
        // A role that keeps failing and joining again is never missing, so it counts here.
        let is_about = |role| run.workers().silence(role) <= MISSING;
        let is_wanted = directive.selfplay.is_some() && is_about(Role::SelfPlay);
        let is_idle = [
            is_wanted && selfplay.evaluations == 0 && selfplay.cached == 0 && selfplay.games == 0,
            is_wanted && optimizer.samples == 0 && is_about(Role::Optimizer),
        ];
        let timeout = run.active_config().config.server.starved_seconds;
        let [selfplay, optimizer] = [0, 1].map(|role| {
            self.idle[role] = is_idle[role].then(|| self.idle[role].unwrap_or_else(Instant::now));
            self.idle[role].map(|since| since.elapsed().as_secs_f64()).filter(|&seconds| seconds > timeout)
        });
        // Without games the optimizer is idle too, so self-play is reported first.
        Some(match (selfplay, optimizer) {
            (Some(seconds), _) => alarm(
                AlarmId::Starved(Role::SelfPlay),
                format!("Self-play is connected, but has played no move for {seconds:.0} s."),
                "The other roles have taken every core, positions get no answer, or the workers keep failing.",
                "Read the workers' logs; if the roles share one process, add cores or lower replay.reuse.",
            ),
            (None, Some(seconds)) => alarm(
                AlarmId::Starved(Role::Optimizer),
                format!("The optimizer is connected, but has taken no step for {seconds:.0} s."),
                "Self-play finishes too few games to fill a batch, or the optimizer keeps failing.",
                "Read its log; if it is only waiting, add self-play workers or lower selfplay.simulations.",
            ),
            (None, None) => return None,
        })
    }
}

fn missing(role: Role) -> RaisedAlarm {
    let message = match role {
        Role::SelfPlay => "No self-play worker is connected, so no games are played.",
        Role::Optimizer => "No optimizer is connected, so nothing is learned.",
        _ => "No evaluator is connected, so no model is promoted or rated.",
    };
    let next_step = format!("Read its log, and start spar-{role} --server URL.");
    alarm(
        AlarmId::Missing(role),
        message,
        "It has not been started, has exited, or cannot reach the server.",
        &next_step,
    )
}

fn damaged(run: &LiveRun) -> Option<RaisedAlarm> {
    Some(alarm(
        AlarmId::Kind(AlarmKind::Damaged),
        run.faults().damage()?,
        "The disk or another program has changed the database.",
        &format!(
            "Stop the run, save what is whole with `{}`, and start it again.",
            repair_command(run.dir().path())
        ),
    ))
}

fn disk_low(run: &LiveRun) -> Option<RaisedAlarm> {
    let free = run.disk().filter(|disk| disk.is_low)?.free_bytes / 1_000_000;
    let reserve = run.active_config().config.retention.min_free_mb;
    Some(alarm(
        AlarmId::Kind(AlarmKind::DiskLow),
        format!(
            "The disk has {free} MB free and retention.min_free_mb is {reserve}, so self-play is paused."
        ),
        "Games and models pile up unless retention removes them.",
        "Make room, or set retention.games; the run then goes on by itself.",
    ))
}
