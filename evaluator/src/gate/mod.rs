//! Gating: claims a match between a candidate and the champion, plays it until the SPRT decides or its time is up, and
//! reports the result.

mod games;
mod sprt;

use std::time::{Duration, Instant};

use anyhow::Result;
use spar_api::{GateJob, Generation, Job, MatchReport, MatchResult, Role, RunState};
use spar_config::InferenceSite;
use spar_engine::Driver;
use spar_model::Inference;
use spar_worker::{Inferences, ThreadTime};

use self::{games::GateGames, sprt::PriorOdds};
use crate::{
    Options,
    time_budget::{Activity, TimeBudget},
};

/// A match and the rest after it last at most about this share of the run so far, which bounds the champion's age.
const LONGEST_CYCLE: f64 = 0.1;
/// The rest lasts at least this share, since a candidate that is any closer to the champion is hardly different.
const SHORTEST_REST: f64 = 0.05;
/// In a long run, a rest of this length is enough.
const SUFFICIENT_REST: Duration = Duration::from_secs(600);
/// In a run's first seconds, a match may still take this long.
const LEAST_ALLOWANCE: Duration = Duration::from_millis(50);
/// `--time` sets aside this many times as long as the latest match has taken.
const RESERVE_FACTOR: f64 = 1.5;
/// Games at once where large batches gain nothing. With few, less is wasted when the SPRT decides, and it decides sooner.
const FEW_SLOTS: usize = 8;
/// Games at once that make a request to the server worth its round trip.
const BATCHED_SLOTS: usize = 32;

/// What a match has used.
#[derive(Clone, Copy, Default)]
struct Cost {
    /// On the wall clock, without any wait for an unreachable server.
    elapsed: Duration,
    /// This thread's CPU time.
    cpu_time: Duration,
    games: usize,
}

impl Cost {
    /// What counts against `gate.time_share`. Networks that the server runs take none of this thread's CPU time.
    fn charged(self, site: InferenceSite) -> Duration {
        if site == InferenceSite::Local { self.cpu_time } else { self.elapsed }
    }
}

struct Gate<'a> {
    budget: &'a TimeBudget<'a>,
    site: InferenceSite,
    inference: Box<dyn Inference>,
    prior: PriorOdds,
    /// None before the first match.
    previous: Option<Cost>,
}

pub(crate) fn work(budget: &TimeBudget<'_>, options: &Options) -> Result<()> {
    let session = budget.session;
    let inference = Inferences::new(session, options.inference, Role::Evaluator).for_thread();
    let mut gate =
        Gate { budget, site: options.inference, inference, prior: PriorOdds::default(), previous: None };
    let mut matches_played = 0;
    session.work_on(Job::Gate, |job: GateJob| {
        let core = options.cores.borrow_spare();
        let Some((result, cost)) = gate.play(job)? else { return Ok(()) };
        drop(core);
        gate.prior = gate.prior.after(result.llr);
        gate.previous = Some(cost);
        budget.reserve(Activity::Gate, cost.elapsed.mul_f64(RESERVE_FACTOR));
        session
            .client
            .post::<()>(&format!("matches/{}/result", job.id), &MatchReport { epoch: job.epoch, result })?;
        let outcome = if result.verdict.promotes() { "is the new champion" } else { "is not promoted" };
        let candidate = job.candidate.generation;
        let champion = job.champion.generation;
        tracing::info!("generation {candidate} {outcome}: {result} against generation {champion}");
        matches_played += 1;
        if idles_after(matches_played, champion) {
            let rest = TimeBudget::rest_after(cost.charged(gate.site), session.config.gate.time_share);
            budget.rest(rest.max(budget.run_time().mul_f64(SHORTEST_REST).min(SUFFICIENT_REST)));
        }
        Ok(())
    })
}

/// Whether the gate keeps to its share of the time after a match against this champion.
///
/// The first candidates hardly differ from generation 0, so their matches say little. Idling in proportion would leave
/// an untrained champion in place for long in a slow game, and after a verdict of `weaker` self-play would use it too.
fn idles_after(matches_played: usize, champion: Generation) -> bool {
    const EARLY_MATCHES: usize = 3;
    champion > Generation(0) || matches_played > EARLY_MATCHES
}

/// How many games to play at once. All that have begun are finished, so they must fit in the allowance.
///
/// A GPU takes hardly longer for many games than for one, so the previous match's time on the wall clock alone never
/// brings them below [`BATCHED_SLOTS`].
fn slots_within(allowance: Duration, previous: Option<Cost>, most: usize) -> usize {
    let Some(Cost { elapsed, cpu_time, games }) = previous else { return FEW_SLOTS.min(most) };
    let affordable = |time: Duration| (games as f64 * allowance.div_duration_f64(time)) as usize;
    affordable(cpu_time).min(affordable(elapsed).max(BATCHED_SLOTS)).clamp(1, most)
}

impl Gate<'_> {
    /// How long the next match may go on starting pairs.
    fn allowance(&self) -> Duration {
        let session = self.budget.session;
        let usual = self.budget.run_time().mul_f64(LONGEST_CYCLE * session.config.gate.time_share);
        let directive = session.directive();
        let has_deadline = directive.state != RunState::Running && directive.seconds_left.is_some();
        // Only as much as the previous match took has been set aside.
        let reserved =
            self.previous.filter(|_| has_deadline).map_or(usual, |previous| previous.charged(self.site));
        usual.min(reserved).max(LEAST_ALLOWANCE)
    }

    /// None if the match was abandoned: on a halt or a pause, or because training has ended with newer weights, which
    /// are to be gated instead.
    fn play(&mut self, job: GateJob) -> Result<Option<(MatchResult, Cost)>> {
        let session = self.budget.session;
        let mut lease = session.lease(Job::Gate, job.epoch);
        // Each batch costs a round trip to the server, and on a GPU a large one takes little longer than a small one.
        let most_slots = match self.site {
            InferenceSite::Server => session.config.selfplay.games_per_thread,
            InferenceSite::Local => FEW_SLOTS,
        };
        let allowance = self.allowance();
        let slots = slots_within(allowance, self.previous, most_slots);
        let mut games = GateGames::new(&session.config, session.game.rules, job, slots);
        let mut driver = Driver::new(&session.game, slots);
        let mut cost = Cost::default();
        while !(games.is_over() || self.budget.is_deadline_near() && games.has_result()) {
            let directive = session.directive();
            let is_superseded =
                directive.state != RunState::Running && directive.newest > job.candidate.generation;
            if is_superseded || directive.paused || session.halt.is_set() {
                return Ok(None);
            }
            self.play_round(&mut driver, &mut games, &mut cost)?;
            // The games in play are half finished on average, so they will take about half as long again.
            let to_finish = 1.0 + 0.5 * slots as f64 / games.started().max(slots) as f64;
            if cost.charged(self.site).mul_f64(to_finish) >= allowance {
                games.wind_up();
            }
            // A game may get many times longer as it is learned.
            if self.previous.is_none_or(|previous| cost.elapsed > previous.elapsed) {
                self.budget.reserve(Activity::Gate, cost.elapsed.mul_f64(RESERVE_FACTOR));
            }
            lease.keep()?;
        }
        cost.games = games.started();
        Ok(Some((games.result(self.prior), cost)))
    }

    /// Advances every game by one evaluation, and adds to `cost`.
    fn play_round(&mut self, driver: &mut Driver, games: &mut GateGames<'_>, cost: &mut Cost) -> Result<()> {
        let start = Instant::now();
        let before = ThreadTime::now();
        let counts = driver.round(games, &mut *self.inference)?;
        let used = before.elapsed();
        cost.cpu_time += used.cpu;
        // A longer round was waiting for an unreachable server, which must not count against the gate's time share.
        cost.elapsed += start.elapsed().min(Duration::from_secs(1)).max(used.cpu);
        self.budget.session.count(|work| {
            work.evaluations += counts.evaluated as u64;
            used.add_to(work);
        });
        Ok(())
    }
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
    fn a_match_fills_its_batches_as_far_as_its_allowance_goes() {
        let second = Duration::from_secs(1);
        let previous = Some(Cost { elapsed: second, cpu_time: second, games: 100 });
        assert_eq!(slots_within(second, None, 512), FEW_SLOTS);
        assert_eq!(
            [second / 1000, second * 2, second * 60].map(|allowance| slots_within(allowance, previous, 512)),
            [1, 200, 512]
        );
    }
}
