//! The rating ladder. In each round, one champion plays the baselines near its level, earlier champions and outside
//! engines, and takes the exam. The server fits the ratings. The gate's games never count: a champion is chosen for
//! winning them, so they would bias its rating upwards.

mod round;
mod server_inference;

use std::time::Duration;

use anyhow::Result;
use spar_api::RunState;
use spar_config::InferenceSite;
use spar_engine::MoveError;

use self::{round::Round, server_inference::ServerInference};
use crate::{
    Options,
    time_budget::{Activity, TimeBudget},
};

pub(crate) fn work(budget: &TimeBudget<'_>, options: &Options) -> Result<()> {
    let session = budget.session;
    let mut exam_positions = None;
    let wanted = &session.config.stop.opponent;
    if !options.ladder.knows(wanted) {
        tracing::warn!("stop.opponent is {wanted}, but this evaluator has no --opponent of that name");
    }
    let server = match options.inference {
        InferenceSite::Server => Some(ServerInference::start(session)?),
        InferenceSite::Local => None,
    };
    while !session.halt.sleep(Duration::from_millis(50)) {
        let Some(champion) = session.directive().to_rate else { continue };
        let core = options.cores.borrow(1);
        let ladder = session.client.get("ladder")?;
        let is_superseded = || {
            let directive = session.directive();
            directive.paused || (directive.state != RunState::Running && directive.to_rate != Some(champion))
        };
        let should_stop = || session.halt.is_set() || budget.is_deadline_near() || is_superseded();
        let mut round =
            Round::new(budget, options, server.as_ref(), ladder, &should_stop, champion.generation);
        match round.play(champion, &mut exam_positions) {
            Ok(()) => budget.reserve(Activity::Ladder, round.recurring_time().mul_f64(1.5)),
            // A halt cuts requests off, which is no failure.
            Err(MoveError::Failed(error)) if !session.halt.is_set() => return Err(error),
            // A partial round is reported only if there will be no time for a whole one.
            Err(_) if budget.is_deadline_near() => {}
            Err(_) => continue,
        }
        drop(core);
        if !round.report.encounters.is_empty() {
            session.client.post::<()>(&format!("workers/{}/rounds", session.worker), &round.report)?;
            session.refresh()?;
        }
        budget.throttle(round.cost(), session.config.ladder.time_share);
    }
    Ok(())
}
