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

/// `--time` sets aside enough for the last match to play this many games.
const LAST_MATCH_GAMES: f64 = 96.0;
/// However many games run at once, it sets aside this many times as long as one has taken.
const LEAST_RESERVE: f64 = 1.5;
/// The last match's games may take this many times as long as those of the match before.
const SAFETY_FACTOR: f64 = 1.25;
/// Games at once where large batches gain nothing. With few, less is wasted when the SPRT decides, and it decides sooner.
const FEW_SLOTS: usize = 8;

pub(crate) fn work(budget: &TimeBudget<'_>, options: &Options) -> Result<()> {
    let session = budget.session;
    let mut inference = Inferences::new(session, options.inference, Role::Evaluator).for_thread();
    // Each batch costs a round trip to the server, and on a GPU a large one takes little longer than a small one.
    let usual_slots = match options.inference {
        InferenceSite::Server => session.config.selfplay.games_per_thread,
        InferenceSite::Local => FEW_SLOTS,
    };
    let mut game_time = None;
    let mut matches_played = 0;
    session.work_on(Job::Gate, |job: GateJob| {
        let core = options.cores.borrow(1);
        let directive = session.directive();
        let seconds_left = directive.seconds_left.filter(|_| directive.state != RunState::Running);
        let slots = slots_within(seconds_left, usual_slots, game_time);
        let mut note_game_time = |time: Duration, is_final: bool| {
            if slots == usual_slots && (is_final || game_time < Some(time)) {
                budget.reserve(
                    Activity::Gate,
                    time.mul_f64(LEAST_RESERVE.max(LAST_MATCH_GAMES / slots as f64)),
                );
                game_time = Some(time);
            }
        };
        let Some((result, busy)) =
            play(budget, job, slots, &mut *inference, |least| note_game_time(least, false))?
        else {
            return Ok(());
        };
        drop(core);
        let games_per_slot = (result.game_count() as f64 / slots as f64).max(1.0);
        note_game_time(busy.div_f64(games_per_slot), true);
        session
            .client
            .post::<()>(&format!("matches/{}/result", job.id), &MatchReport { epoch: job.epoch, result })?;
        let outcome = if result.verdict.promotes() { "is the new champion" } else { "is not promoted" };
        let candidate = job.candidate.generation;
        let champion = job.champion.generation;
        tracing::info!("generation {candidate} {outcome}: {result} against generation {champion}");
        matches_played += 1;
        if idles_after(matches_played, champion) {
            budget.throttle(busy, session.config.gate.time_share);
        }
        Ok(())
    })
}

/// Whether the gate keeps to its share of the time after a match against this champion.
///
/// The first candidates hardly differ from generation 0, so their matches are long and say little. Idling in proportion
/// would leave an untrained champion in place for minutes, and after a verdict of `weaker` self-play would use it too.
fn idles_after(matches_played: usize, champion: Generation) -> bool {
    const EARLY_MATCHES: usize = 3;
    champion > Generation(0) || matches_played > EARLY_MATCHES
}

/// How many games to play at once. They all end at about the same time, so with a deadline the usual number is risked
/// only if a game is known to end before it. `game_time` is how long one took among that many.
fn slots_within(seconds_left: Option<f64>, usual_slots: usize, game_time: Option<Duration>) -> usize {
    let ends_in_time = |left: f64| game_time.is_some_and(|time| SAFETY_FACTOR * time.as_secs_f64() < left);
    if seconds_left.is_none_or(ends_in_time) { usual_slots } else { FEW_SLOTS }
}

/// The result, and the time spent playing. None if the match was abandoned: on a halt or a pause, or because training has
/// ended with newer weights, which are to be gated instead.
///
/// A general game may get many times longer as it is learned, and one match may outlast the run. So `games_take` hears
/// along the way about how long a game takes at least.
fn play(
    budget: &TimeBudget<'_>,
    job: GateJob,
    slots: usize,
    inference: &mut dyn Inference,
    mut games_take: impl FnMut(Duration),
) -> Result<Option<(MatchResult, Duration)>> {
    let session = budget.session;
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
        if session.game.rules.is_general {
            let games_per_slot = 1.0 + pairs.result().game_count() as f64 / slots as f64;
            games_take(busy.div_f64(games_per_slot));
        }
        lease.keep()?;
    }
    Ok(Some((pairs.result(), busy)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_untrained_champion_is_challenged_again_at_once_but_not_for_ever() {
        assert!(!idles_after(2, Generation(0)));
        assert!(idles_after(2, Generation(1)));
        // A fork's generation 0 may stay the best for long.
        assert!(idles_after(4, Generation(0)));
    }

    #[test]
    fn the_last_match_fills_its_batches_unless_its_games_might_miss_the_deadline() {
        let five_seconds = Some(Duration::from_secs(5));
        assert_eq!(slots_within(None, 512, None), 512);
        assert_eq!(slots_within(Some(7.0), 512, five_seconds), 512);
        assert_eq!(slots_within(Some(6.0), 512, five_seconds), FEW_SLOTS);
        assert_eq!(slots_within(Some(60.0), 512, None), FEW_SLOTS);
    }
}
