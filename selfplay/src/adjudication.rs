//! Allows resignations and draws only while the games that were searched to their end bear them out.

use std::collections::VecDeque;

use spar_config::Adjudicator;
use spar_games::Outcome;

/// The rate of false verdicts is taken over this many of the latest checks.
const LATEST_CHECKS: usize = 100;
/// With fewer checks than this, nothing is adjudicated.
const LEAST_CHECKS: usize = 20;

/// For each of the latest checks of one kind of verdict, whether it was false.
#[derive(Default)]
struct Checks(VecDeque<bool>);

impl Checks {
    fn add(&mut self, is_false: Option<bool>) {
        self.0.extend(is_false);
        if self.0.len() > LATEST_CHECKS {
            self.0.pop_front();
        }
    }

    fn are_within(&self, max_false_rate: f64) -> bool {
        let false_verdicts = self.0.iter().filter(|&&is_false| is_false).count();
        self.0.len() >= LEAST_CHECKS && false_verdicts as f64 <= max_false_rate * self.0.len() as f64
    }
}

/// One thread's record of how far its verdicts can be trusted.
#[derive(Default)]
pub(crate) struct VerdictChecks {
    resignations: Checks,
    draws: Checks,
}

impl VerdictChecks {
    /// Counts a game that was searched to its end.
    pub fn add(&mut self, adjudicator: &Adjudicator, result: Outcome) {
        self.resignations.add(adjudicator.is_false_resignation(result));
        self.draws.add(adjudicator.is_false_draw(result));
    }

    /// Whether verdicts of this kind have lately been false seldom enough.
    pub fn allow(&self, verdict: Outcome, max_false_rate: f64) -> bool {
        let checks = if verdict == Outcome::Draw { &self.draws } else { &self.resignations };
        checks.are_within(max_false_rate)
    }
}
