//! The gate's sequential probability ratio test (SPRT; Wald, "Sequential Tests of Statistical Hypotheses", 1945).
//!
//! The two games of a pair share an opening, so they are not independent. The trial is therefore the pair, and the data
//! are pentanomial counts: how many pairs gave the candidate 0, 0.5, 1, 1.5 and 2 points.
//!
//! With `m = gate.margin_elo`, H1 is that the candidate is `m` Elo stronger than the champion, and H0 that it is `m`
//! weaker. Their mean scores are `1/2 + d` and `1/2 - d`. In the normal approximation, `n` pairs with mean score `s` and
//! variance `v` have the log-likelihood ratio
//!
//! ```text
//! LLR = n ((s - (1/2 - d))^2 - (s - (1/2 + d))^2) / (2 v) = 2 d n (s - 1/2) / v
//! ```
//!
//! Both error rates are `a = gate.error_rate`, so Wald's bounds are `±ln((1 - a) / a)`. The test accepts H1 at the upper
//! bound and H0 at the lower. It is truncated at `gate.max_pairs`.

use spar_api::Verdict;
use spar_config::Gate;
use spar_rating::{Tally, expected_score};

/// The variance is estimated as if there had also been this many pairs of coin tosses. Without them, a short streak would
/// have no variance, and would end the test.
const PRIOR_PAIRS: f64 = 8.0;
/// The variance of the mean of two fair coin tosses.
const PRIOR_VARIANCE: f64 = 0.125;

#[derive(Clone, Debug)]
pub(crate) struct Sprt {
    /// `d`: how far above one half the candidate scores under H1.
    score_margin: f64,
    /// The upper bound of the log-likelihood ratio. The lower bound is its negative.
    upper_bound: f64,
    max_pairs: u32,
    /// The candidate's pentanomial counts.
    pub pairs: Tally,
}

impl Sprt {
    pub fn new(gate: &Gate) -> Self {
        Self {
            score_margin: expected_score(gate.margin_elo) - 0.5,
            upper_bound: ((1.0 - gate.error_rate) / gate.error_rate).ln(),
            max_pairs: gate.max_pairs,
            pairs: Tally::default(),
        }
    }

    pub fn played(&self) -> u32 {
        self.pairs.pairs() as u32
    }

    /// The log-likelihood ratio of H1 to H0.
    pub fn llr(&self) -> f64 {
        let played = f64::from(self.played());
        let mean = self.pairs.mean();
        let lead = played * (mean - 0.5);
        let squared_deviations = self.pairs.sum(|score| (score - mean).powi(2));
        // The last two factors are 1 / v.
        2.0 * self.score_margin * lead * (played + PRIOR_PAIRS)
            / (squared_deviations + PRIOR_PAIRS * PRIOR_VARIANCE)
    }

    /// None while more pairs are needed.
    pub fn verdict(&self) -> Option<Verdict> {
        let llr = self.llr();
        if llr >= self.upper_bound {
            Some(Verdict::Stronger)
        } else if llr <= -self.upper_bound {
            Some(Verdict::Weaker)
        } else if self.played() >= self.max_pairs {
            Some(self.truncated_verdict())
        } else {
            None
        }
    }

    /// The verdict if the test must end between its bounds. A tie goes to the candidate, which has trained for longer.
    pub fn truncated_verdict(&self) -> Verdict {
        if self.played() > 0 && self.pairs.mean() >= 0.5 { Verdict::Ahead } else { Verdict::Behind }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    /// The share of simulated candidates that pass. In a `lopsided` share of pairs the opening decides both games.
    fn pass_rate(elo: f64, lopsided: f64) -> f64 {
        const MATCHES: u32 = 4000;
        let mut rng = spar_search::seeded(&[1]);
        let win = 0.5 + (expected_score(elo) - 0.5) / (1.0 - lopsided);
        let mut passes = || {
            let mut test = Sprt::new(&Gate::default());
            loop {
                let wins = if rng.random_bool(lopsided) {
                    1
                } else {
                    (0..2).filter(|_| rng.random_bool(win)).count()
                };
                test.pairs.add_pair(2 * wins);
                if let Some(verdict) = test.verdict() {
                    return verdict.promotes();
                }
            }
        };
        (0..MATCHES).filter(|_| passes()).count() as f64 / f64::from(MATCHES)
    }

    #[test]
    fn simulated_players_pass_at_the_stated_rates() {
        for lopsided in [0.0, 0.4] {
            let [weaker, equal, stronger] = [-35.0, 0.0, 35.0].map(|elo| pass_rate(elo, lopsided));
            println!("{weaker} {equal} {stronger}");
            assert!((0.025..0.06).contains(&weaker), "{weaker}");
            assert!((0.47..0.53).contains(&equal), "{equal}");
            assert!((0.94..0.975).contains(&stronger), "{stronger}");
        }
    }

    #[test]
    fn no_evidence_promotes_nobody() {
        let test = Sprt::new(&Gate::default());
        assert_eq!((test.llr(), test.verdict(), test.truncated_verdict()), (0.0, None, Verdict::Behind));
    }
}
