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
            let (start, core) = (Instant::now(), options.cores.borrow(1));
            // A request to the server is worth filling; on this CPU, few games at once waste less at the verdict.
            let seats = session.config.selfplay.games_per_thread;
            let seats = if options.inference == InferenceSite::Local { seats.min(8) } else { seats };
            let Some(result) = play(session, job, seats, &mut *inference)? else { return Ok(()) };
            drop(core);
            session.client.post::<()>(
                &format!("matches/{}/result", job.id),
                &MatchReport { epoch: job.epoch, result },
            )?;
            log(job, result);
            rest(session, start.elapsed().mul_f64(1.0 / session.config.gate.time_share - 1.0));
            Ok(())
        })
    })
}

/// None if the match was given up: on a halt, or to make way for the run's last weights.
fn play(
    session: &Session,
    job: GateJob,
    seats: usize,
    inference: &mut dyn Inference,
) -> Result<Option<MatchResult>> {
    let mut lease = session.lease(Job::Gate, job.epoch);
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
        let evaluations = driver.round(&mut pairs, inference)?;
        session.count(|work| work.evaluations += evaluations as u64);
        lease.keep()?;
    }
    Ok(Some(pairs.result()))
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
