//! The rating ladder. A champion's *round* lasts until the next champion is due, and is played in short *slices* with a
//! rest after each. The server fits the ratings. The gate's games never count: they are played with another search.

mod costs;
mod exam;
mod games;
mod next_baseline;
mod plan;
mod round;
mod server_inference;
mod stopwatch;

use std::{
    mem,
    time::{Duration, Instant},
};

use anyhow::Result;
use spar_api::{Ladder, ModelRef, RunState};
use spar_config::InferenceSite;
use spar_engine::{MoveError, ShouldStop};

use self::{
    costs::{Costs, Purpose},
    exam::Exam,
    games::Games,
    plan::{Plan, Planner},
    round::Round,
    server_inference::ServerInference,
};
use crate::{
    Options,
    time_budget::{Activity, TimeBudget},
};

/// A round lasts until the run's clock is past its champion's by this share.
const ROUND_SHARE: f64 = 0.2;
/// In a long run, it may end after this many seconds.
const LONGEST_ROUND_SECONDS: f64 = 3600.0;
/// The last champion's round gets this share of the usual time, since training has ended and waits for it.
const LAST_ROUND_SHARE: f64 = 0.3;
/// In a short run it gets all of the usual time, up to this many seconds.
const SHORT_ROUND_SECONDS: f64 = 2.0;
/// A round may play for this many seconds however young the run.
const LEAST_ROUND_ALLOWANCE: f64 = 0.5;
/// `--time` sets aside this many times as long as the last round should take.
const RESERVE_FACTOR: f64 = 1.25;
/// Each report makes the server fit the ratings, so a round is reported at most this often.
const REPORT_PERIOD: Duration = Duration::from_secs(2);
const POLL_PERIOD: Duration = Duration::from_millis(50);

/// What lasts from round to round.
struct Rater<'a> {
    budget: &'a TimeBudget<'a>,
    options: &'a Options,
    games: Games<'a>,
    costs: Costs,
    exam: Exam,
}

pub(crate) fn work(budget: &TimeBudget<'_>, options: &Options) -> Result<()> {
    let session = budget.session;
    let wanted = &session.config.stop.opponent;
    if !options.ladder.knows(wanted) {
        tracing::warn!("stop.opponent is {wanted}, but this evaluator has no --opponent of that name");
    }
    let server = match options.inference {
        InferenceSite::Server => Some(ServerInference::start(session)?),
        InferenceSite::Local => None,
    };
    let games = Games::new(session, options, server.as_ref());
    let mut rater = Rater { budget, options, games, costs: Costs::new(&session.game), exam: Exam::default() };
    let mut unfinished = rater.latest_rated()?;
    while !session.halt.sleep(POLL_PERIOD) {
        let Some(champion) = session.directive().to_rate.or(unfinished.take()) else { continue };
        match rater.play_round(champion) {
            // A halt cuts requests off, which is no failure.
            Err(error) if !session.halt.is_set() => return Err(error),
            _ => session.refresh().map(drop)?,
        }
    }
    Ok(())
}

impl Rater<'_> {
    /// The champion whose round a restart or a change of settings has cut short. None if its model is lost.
    fn latest_rated(&mut self) -> Result<Option<ModelRef>> {
        let session = self.budget.session;
        if session.config.ladder.pairs == 0 {
            return Ok(None);
        }
        let ladder: Ladder = session.client.get("ladder")?;
        let latest = ladder.generations.last().map(|latest| latest.model);
        Ok(latest.filter(|&model| self.games.download(model).is_ok()))
    }

    /// Plays and reports slices until another champion is due or the run ends.
    fn play_round(&mut self, champion: ModelRef) -> Result<()> {
        let budget = self.budget;
        let session = budget.session;
        let mut round = Round::open(session, champion)?;
        let is_held_up = || {
            let directive = session.directive();
            directive.paused || (directive.state != RunState::Running && directive.to_rate != Some(champion))
        };
        let should_stop = || session.halt.is_set() || budget.is_deadline_near() || is_held_up();
        let mut rest = Duration::ZERO;
        let mut reported_at = None;
        // The seconds played in all when training ended.
        let mut spent_before_end = None;
        while !session.halt.is_set() && !budget.is_deadline_near() {
            if self.is_superseded(&round) {
                break;
            }
            if is_held_up() {
                session.halt.sleep(POLL_PERIOD);
                continue;
            }
            let is_last = session.directive().state != RunState::Running;
            let spent_before = self.costs.spent_in_all();
            let spent_since_end =
                is_last.then(|| spent_before - *spent_before_end.get_or_insert(spent_before));
            let core = self.options.cores.borrow_spare();
            let plan = self.plan(&round, spent_since_end, &should_stop);
            // The server ends the run once the last champion is rated, so that one is reported only at the end.
            let is_report_due = reported_at.is_none_or(|time: Instant| time.elapsed() >= REPORT_PERIOD);
            if !is_last && is_report_due && !plan.as_ref().is_some_and(Plan::is_essential) {
                round.report(session)?;
                reported_at = Some(Instant::now());
            }
            drop(core);
            let Some(plan) = plan else { break };
            budget.rest(mem::take(&mut rest));
            if !is_last && (session.directive().state != RunState::Running || self.is_superseded(&round)) {
                continue;
            }
            self.carry_out(plan, &mut round, &should_stop)?;
            let cost = Duration::from_secs_f64((self.costs.spent_in_all() - spent_before).max(0.0));
            rest = TimeBudget::rest_after(cost, session.config.ladder.time_share);
        }
        round.report(session)?;
        budget.rest(rest);
        Ok(())
    }

    /// Whether another champion's round should begin.
    fn is_superseded(&self, round: &Round) -> bool {
        let directive = self.budget.session.directive();
        let champion = round.champion();
        let Some(next) = directive.to_rate.filter(|&next| next != champion.model) else { return false };
        let is_due = directive.seconds >= champion.seconds + self.round_seconds(champion.seconds)
            && round.has_games()
            && plan::goal_pairs_wanted(&self.games, round) == 0;
        let is_rollback = next.generation < champion.model.generation;
        is_due || is_rollback || directive.state != RunState::Running
    }

    /// How long a round lasts that begins at this time on the run's clock.
    fn round_seconds(&self, start: f64) -> f64 {
        let shortest = LEAST_ROUND_ALLOWANCE / self.budget.session.config.ladder.time_share;
        (ROUND_SHARE * start).max(shortest).min(LONGEST_ROUND_SECONDS)
    }

    /// The seconds of play that a round is expected to have.
    fn allowance(&self) -> f64 {
        self.round_seconds(self.budget.run_time().as_secs_f64())
            * self.budget.session.config.ladder.time_share
    }

    /// The next slice. `spent_since_end` has the seconds that the last champion has played since training ended. None
    /// once that has had its time.
    fn plan(
        &mut self,
        round: &Round,
        spent_since_end: Option<f64>,
        should_stop: ShouldStop<'_>,
    ) -> Option<Plan> {
        let stopwatch = self.games.stopwatch();
        let allowance = self.allowance();
        let last_allowance = (LAST_ROUND_SHARE * allowance).max(allowance.min(SHORT_ROUND_SECONDS));
        let planner = Planner::new(&self.games, round, &mut self.costs, allowance, should_stop);
        let plan = match spent_since_end {
            None => planner.next(&self.exam),
            Some(spent) => planner.next_at_end(&self.exam, last_allowance, spent),
        };
        let reserve = planner.seconds_at_end(&self.exam, last_allowance);
        self.budget.reserve(Activity::Ladder, Duration::from_secs_f64(RESERVE_FACTOR * reserve));
        self.costs.spend(Purpose::Rating, stopwatch.stop_local());
        plan
    }

    fn carry_out(&mut self, plan: Plan, round: &mut Round, should_stop: ShouldStop<'_>) -> Result<()> {
        let _core = self.options.cores.borrow_spare();
        let outcome = match plan {
            Plan::Exam { seconds } => {
                let (spent, outcome) = self.exam.take(&mut self.games, round, seconds, should_stop);
                self.costs.spend(Purpose::Exam, spent);
                outcome
            }
            Plan::Games(slice) => {
                let (played, outcome) = self.games.play(&slice, round, should_stop);
                self.costs.add_slice(&slice, &played);
                round.add(&slice, played);
                outcome
            }
        };
        match outcome {
            Err(MoveError::Failed(error)) => Err(error),
            _ => Ok(()),
        }
    }
}
