//! Gating: claims a match between a candidate and the champion, plays it until the SPRT decides, and reports the result.

mod games;
mod sprt;

use std::time::{Duration, Instant};

use anyhow::Result;
use spar_api::{GateJob, Generation, Job, MatchReport, MatchResult, Role, RunState};
use spar_config::InferenceSite;
use spar_engine::Driver;
use spar_model::Inference;
use spar_worker::Inferences;

use self::games::GateGames;
use crate::{
    Options,
    time_budget::{Activity, TimeBudget},
};

/// `--time` sets aside enough for the last match to play this many batches of games, where a batch fills every slot once.
const LAST_MATCH_BATCHES: f64 = 12.0;
/// Games at once where large batches gain nothing. With few, less is wasted when the SPRT decides, and it decides sooner.
const FEW_SLOTS: usize = 8;

pub(crate) fn work(budget: &TimeBudget<'_>, options: &Options) -> Result<()> {
    let session = budget.session;
    let mut inference = Inferences::new(session, options.inference, Role::Evaluator).for_thread();
    session.work_on(Job::Gate, |job: GateJob| {
        let core = options.cores.borrow(1);
        let Some((result, busy)) = play(budget, job, options.inference, &mut *inference)? else {
            return Ok(());
        };
        drop(core);
        session
            .client
            .post::<()>(&format!("matches/{}/result", job.id), &MatchReport { epoch: job.epoch, result })?;
        let outcome = if result.verdict.promotes() { "is the new champion" } else { "is not promoted" };
        let candidate = job.candidate.generation;
        let champion = job.champion.generation;
        tracing::info!("generation {candidate} {outcome}: {result} against generation {champion}");
        // The first weights hardly differ from those before, so their match is long and says little. Idling in
        // proportion to it would leave an untrained champion in place for the run's first minutes.
        if candidate > Generation(1) {
            budget.throttle(busy, session.config.gate.time_share);
        }
        Ok(())
    })
}

/// The result, and the time spent playing. None if the match was abandoned: on a halt or a pause, or because training has
/// ended with newer weights, which are to be gated instead.
fn play(
    budget: &TimeBudget<'_>,
    job: GateJob,
    site: InferenceSite,
    inference: &mut dyn Inference,
) -> Result<Option<(MatchResult, Duration)>> {
    let session = budget.session;
    // A round trip to the server costs the same for a small batch, so it is filled, except when the run is ending.
    let fill_batches = site == InferenceSite::Server && session.directive().state == RunState::Running;
    let slots = if fill_batches { session.config.selfplay.games_per_thread } else { FEW_SLOTS };
    let mut lease = session.lease(Job::Gate, job.epoch);
    let mut busy = Duration::ZERO;
    let mut pairs = GateGames::new(&session.config, session.game.rules, job, slots);
    let mut driver = Driver::new(&session.game, slots);
    while !pairs.is_decided() {
        if budget.is_deadline_near() && pairs.result().pairs.pairs() > 0 {
            break;
        }
        let directive = session.directive();
        let is_superseded =
            directive.state != RunState::Running && directive.newest > job.candidate.generation;
        if is_superseded || directive.paused || session.halt.is_set() {
            return Ok(None);
        }
        let start = Instant::now();
        let counts = driver.round(&mut pairs, inference)?;
        // A longer round was waiting for an unreachable server, which must not count against the gate's time share.
        let took = start.elapsed().min(Duration::from_secs(1));
        busy += took;
        session.count(|work| {
            work.evaluations += counts.evaluated as u64;
            work.busy_seconds += took.as_secs_f64();
        });
        lease.keep()?;
    }
    let result = pairs.result();
    let batches = (2.0 * result.pairs.pairs() as f64 / slots as f64).max(1.0);
    budget.reserve(Activity::Gate, busy.mul_f64(LAST_MATCH_BATCHES / batches));
    Ok(Some((result, busy)))
}
