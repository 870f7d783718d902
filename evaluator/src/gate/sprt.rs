//! The gate's sequential probability ratio test (SPRT; Wald, "Sequential Tests of Statistical Hypotheses", 1945).
//!
//! The games of a pair share an opening and their dice, so they are not independent. The trial is therefore the pair.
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
//!
//! In a game for one, or for two with graded returns, the data are instead the differences `x` between the candidate's
//! and the champion's returns. Returns have no Elo, so the margin becomes an effect size. A pair of won or lost games
//! has the variance 1/8, so `d` is `e = d √8` standard deviations. H1 and H0 are that the mean of `x` is `±e σ`:
//!
//! ```text
//! LLR = 2 e Σx / σ,  with σ = √(Σx² / n)
//! ```
//!
//! Taking `σ` about zero, and not about the mean, keeps a short streak from ending the test: `LLR` is at most `2 e n`.
//!
//! A match that runs out of time may have only a few pairs. It is decided by its posterior odds, with prior odds that
//! favour the candidate, which has trained for longer. See [`PriorOdds`].

use spar_api::Verdict;
use spar_config::Gate;
use spar_games::{ReturnRange, Rules};
use spar_rating::{Moments, RoundedTally, Tally, expected_score};

/// The variance is estimated as if there had also been this many pairs of coin tosses. Without them, a short streak would
/// have no variance, and would end the test.
const PRIOR_PAIRS: f64 = 8.0;
/// The variance of the mean of two fair coin tosses.
const PRIOR_VARIANCE: f64 = 0.125;

/// The logarithm of the odds, before a match, that its candidate is stronger than the champion.
///
/// They start at 3 to 1, and each match's log-likelihood ratio is added, within the range from even to those. So a row of
/// short matches that each trail slightly is caught as one long match would be. That is the CUSUM test (Page, "Continuous
/// Inspection Schemes", 1954).
#[derive(Clone, Copy, Debug)]
pub(crate) struct PriorOdds(f64);

impl Default for PriorOdds {
    fn default() -> Self {
        Self(3_f64.ln())
    }
}

impl PriorOdds {
    /// The odds for the next match, after one with this log-likelihood ratio.
    pub fn after(self, llr: f64) -> Self {
        Self((self.0 + llr).clamp(0.0, Self::default().0))
    }
}

/// What the test compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    /// The candidate's score: the share of its opponents that it finishes above.
    Score,
    /// The candidate's return minus the champion's.
    Return,
}

impl Measure {
    pub fn of(rules: &Rules) -> Self {
        let is_graded = rules.geometry.returns != ReturnRange::WinDrawLoss;
        if is_graded && rules.players() <= 2 { Self::Return } else { Self::Score }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Sprt {
    measure: Measure,
    /// `d`: how far above one half the candidate scores under H1.
    score_margin: f64,
    /// The upper bound of the log-likelihood ratio. The lower bound is its negative.
    upper_bound: f64,
    max_pairs: u32,
    /// For each pair, the candidate's score minus one half, or its return minus the champion's.
    leads: Moments,
    /// The sum of the champion's returns.
    champion_total: f64,
    scores: RoundedTally,
}

impl Sprt {
    pub fn new(gate: &Gate, measure: Measure) -> Self {
        Self {
            measure,
            score_margin: expected_score(gate.margin_elo) - 0.5,
            upper_bound: ((1.0 - gate.error_rate) / gate.error_rate).ln(),
            max_pairs: gate.max_pairs,
            leads: Moments::default(),
            champion_total: 0.0,
            scores: RoundedTally::default(),
        }
    }

    /// Adds a pair: the candidate's score, and its and the champion's mean returns.
    pub fn add_pair(&mut self, score: f64, [candidate, champion]: [f64; 2]) {
        self.leads.push(match self.measure {
            Measure::Score => score - 0.5,
            Measure::Return => candidate - champion,
        });
        self.champion_total += champion;
        self.scores.push(score);
    }

    pub fn played(&self) -> u32 {
        self.leads.count
    }

    /// The candidate's pentanomial counts.
    pub fn tally(&self) -> Tally {
        self.scores.tally()
    }

    /// The candidate's and the champion's, if those are what is compared.
    pub fn mean_returns(&self) -> Option<[f64; 2]> {
        let lead = self.leads.mean().filter(|_| self.measure == Measure::Return)?;
        let champion = self.champion_total / f64::from(self.played());
        Some([champion + lead, champion])
    }

    /// The log-likelihood ratio of H1 to H0.
    pub fn llr(&self) -> f64 {
        let played = f64::from(self.played());
        let weight = match self.measure {
            Measure::Score => {
                (played + PRIOR_PAIRS) / (self.leads.squared_deviations() + PRIOR_PAIRS * PRIOR_VARIANCE)
            }
            Measure::Return if self.leads.sum_of_squares == 0.0 => 0.0,
            Measure::Return => (played / (self.leads.sum_of_squares * PRIOR_VARIANCE)).sqrt(),
        };
        2.0 * self.score_margin * self.leads.sum * weight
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
    fn truncated_verdict(&self) -> Verdict {
        if self.played() > 0 && self.leads.sum >= 0.0 { Verdict::Ahead } else { Verdict::Behind }
    }

    /// Also true before the first pair.
    pub fn has_lost_every_pair(&self) -> bool {
        self.tally().0[0] == self.played()
    }

    /// The verdict if the match's time is up.
    pub fn verdict_in_time(&self, prior: PriorOdds) -> Verdict {
        match self.truncated_verdict() {
            Verdict::Behind if !self.has_lost_every_pair() && prior.0 + self.llr() > 0.0 => Verdict::Close,
            verdict => verdict,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use spar_search::{Registry, Rng};

    use super::*;

    /// The stated error rates are those of a test that is seldom truncated.
    fn long_gate() -> Gate {
        Gate { max_pairs: 400, ..Gate::default() }
    }

    /// The share of simulated candidates that pass. In a `lopsided` share of pairs the opening decides both games.
    fn pass_rate(elo: f64, lopsided: f64) -> f64 {
        const MATCHES: u32 = 4000;
        let mut rng = spar_search::seeded(&[1]);
        let win = 0.5 + (expected_score(elo) - 0.5) / (1.0 - lopsided);
        let mut passes = || {
            let mut test = Sprt::new(&long_gate(), Measure::Score);
            loop {
                let wins = if rng.random_bool(lopsided) {
                    1
                } else {
                    (0..2).filter(|_| rng.random_bool(win)).count()
                };
                test.add_pair(wins as f64 / 2.0, [0.0; 2]);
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
        let test = Sprt::new(&Gate::default(), Measure::Score);
        assert_eq!((test.llr(), test.verdict()), (0.0, None));
        assert_eq!(test.verdict_in_time(PriorOdds::default()), Verdict::Behind);
    }

    #[test]
    fn a_short_match_is_lost_only_by_clear_evidence_or_by_a_row_of_bad_results() {
        let mut prior = PriorOdds::default();
        let mut verdict = |scores: &[f64]| {
            let mut test = Sprt::new(&Gate::default(), Measure::Score);
            scores.iter().for_each(|&score| test.add_pair(score, [0.0; 2]));
            let verdict = test.verdict_in_time(prior);
            prior = prior.after(test.llr());
            verdict
        };
        assert_eq!(
            [[0.0, 0.5]; 3].map(|pairs| verdict(&pairs)),
            [Verdict::Close, Verdict::Close, Verdict::Behind]
        );
        assert_eq!(verdict(&[1.0; 4]), Verdict::Ahead);
        assert_eq!(verdict(&[0.0]), Verdict::Behind);
    }

    /// The share of simulated candidates that pass on their returns, if `lead` draws each pair's difference.
    fn pass_rate_on_returns(mut lead: impl FnMut(&mut Rng) -> f64) -> f64 {
        const MATCHES: u32 = 2000;
        let mut rng = spar_search::seeded(&[2]);
        let mut passes = || {
            let mut test = Sprt::new(&long_gate(), Measure::Return);
            while test.verdict().is_none() {
                let lead = lead(&mut rng);
                test.add_pair(f64::from(lead > 0.0), [100.0 + lead, 100.0]);
            }
            test.verdict().is_some_and(Verdict::promotes)
        };
        (0..MATCHES).filter(|_| passes()).count() as f64 / f64::from(MATCHES)
    }

    #[test]
    fn simulated_returns_pass_at_the_stated_rates_in_any_units() {
        let effect = (expected_score(35.0) - 0.5) * 8_f64.sqrt();
        // The difference of two exponential scores has long tails, as real scores do. Its variance is 2.
        let noise = |rng: &mut Rng| (rng.random::<f64>() / rng.random::<f64>()).ln() / 2_f64.sqrt();
        for unit in [0.01, 5000.0] {
            let [weaker, equal, stronger] =
                [-effect, 0.0, effect].map(|mean| pass_rate_on_returns(|rng| unit * (mean + noise(rng))));
            assert!((0.025..0.07).contains(&weaker), "{weaker}");
            assert!((0.46..0.54).contains(&equal), "{equal}");
            assert!((0.93..0.975).contains(&stronger), "{stronger}");
        }
    }

    #[test]
    fn a_higher_mean_return_passes_although_it_loses_most_seeds() {
        let rare_but_large = |rng: &mut Rng| if rng.random_bool(0.35) { 5.0 } else { -1.0 };
        assert!(pass_rate_on_returns(rare_but_large) > 0.95);
        assert!(pass_rate_on_returns(|rng| -rare_but_large(rng)) < 0.05);
    }

    #[test]
    fn returns_are_compared_for_one_player_and_for_graded_results_of_two() {
        let measure = |name| Measure::of(&Registry::builtin().get(name).unwrap().rules);
        assert_eq!(["2048", "backgammon,gammons=true"].map(measure), [Measure::Return; 2]);
        assert_eq!(["reversi", "backgammon", "pig3"].map(measure), [Measure::Score; 3]);
    }
}
