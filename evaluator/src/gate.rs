//! The gate's job: claim a match, play it, report it, and rest.

use std::time::{Duration, Instant};

use anyhow::Result;
use spar_protocol::{
    Cores, Inference, InferenceSite, Inferences, ServerUrl, Session, Stop,
    api::{GateJob, Job, MatchReport, MatchResult, Role, RunState},
};
use spar_search::Registry;
use spar_selfplay::Driver;

use crate::pairs::Pairs;

/// With `--time`, a match ends this long before the run does, so that its result still gets there.
const LAST_CALL_SECONDS: f64 = 0.3;

/// `--time` sets aside enough for the last gate to fill its seats this many times.
const LAST_GATE_ROUNDS: f64 = 12.0;

/// The facts of the host. Everything else comes from the server.
#[derive(Clone, Debug)]
pub struct Options {
    /// One is borrowed during each match.
    pub cores: Cores,
    /// Where the networks run.
    pub inference: InferenceSite,
}

/// Gates for a server until its run finishes or `stop` is set.
pub fn run(server: &ServerUrl, options: &Options, registry: &Registry, stop: &Stop) -> Result<()> {
    Session::serve(server, (Role::Evaluator, &options.inference.device()), registry, stop, |session| {
        let mut inference = Inferences::new(session, options.inference, Role::Evaluator).for_thread();
        session.work_on(Job::Gate, |job: GateJob| {
            let core = options.cores.borrow(1);
            let Some((result, busy)) = play(session, job, options.inference, &mut *inference)? else {
                return Ok(());
            };
            drop(core);
            session.client.post::<()>(
                &format!("matches/{}/result", job.id),
                &MatchReport { epoch: job.epoch, result },
            )?;
            log(job, result);
            rest(session, busy.mul_f64(1.0 / session.config.gate.time_share - 1.0));
            Ok(())
        })
    })
}

/// The result and the time that it took. None if the match was given up: on a halt, or for the run's last weights.
fn play(
    session: &Session,
    job: GateJob,
    site: InferenceSite,
    inference: &mut dyn Inference,
) -> Result<Option<(MatchResult, Duration)>> {
    // A request to the server is worth filling. Otherwise few games at once waste less at the verdict, and finish sooner.
    let fill = site == InferenceSite::Server && session.directive().state == RunState::Running;
    let seats = if fill { session.config.selfplay.games_per_thread } else { 8 };
    let (mut lease, mut busy) = (session.lease(Job::Gate, job.epoch), Duration::ZERO);
    let mut pairs = Pairs::new(&session.config, session.game.rules, job, seats);
    let mut driver = Driver::new(&session.game, seats);
    while !pairs.is_decided() {
        let directive = session.directive();
        let overtaken = directive.state != RunState::Running && directive.newest > job.candidate.generation;
        if overtaken || session.halt.is_set() {
            return Ok(None);
        }
        if directive.seconds_left.is_some_and(|left| left < LAST_CALL_SECONDS)
            && pairs.result().pairs != [0; 5]
        {
            break;
        }
        let start = Instant::now();
        let evaluations = driver.round(&mut pairs, inference)?;
        // Waiting for an absent server is not work, and must not earn a rest.
        busy += start.elapsed().min(Duration::from_secs(1));
        session.count(|work| work.evaluations += evaluations as u64);
        lease.keep()?;
    }
    let result = pairs.result();
    let rounds_of_games = (2.0 * f64::from(result.pairs.iter().sum::<u32>()) / seats as f64).max(1.0);
    session.count(|work| work.closing_seconds = busy.as_secs_f64() / rounds_of_games * LAST_GATE_ROUNDS);
    Ok(Some((result, busy)))
}

/// The last weights do not wait for a rest to end.
fn rest(session: &Session, duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration && session.directive().state == RunState::Running {
        if session.halt.sleep(Duration::from_millis(20)) {
            return;
        }
    }
}

fn log(GateJob { candidate, champion, .. }: GateJob, result: MatchResult) {
    let (candidate, champion) = (candidate.generation, champion.generation);
    let outcome = if result.verdict.promotes() { "is the new champion" } else { "stays a challenger" };
    tracing::info!("generation {candidate} {outcome}: {result} against generation {champion}");
}
