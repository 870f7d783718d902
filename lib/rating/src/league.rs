//! The ratings of a run's league: its champions, the baselines and outside engines.
//!
//! The fit has two stages, so that all runs of a game share a scale.
//!
//! 1. The baselines are rated by their games with one another alone. Every run plays the same ones, and so gets the same
//!    ratings. A baseline with too few such games is left to the second stage.
//! 2. With those ratings held fixed, everyone else is fitted by the Bradley-Terry model, the champions under the
//!    [prior](crate::prior) on their learning curve. The posterior is Laplace's approximation.
//!
//! The second stage uses a quasi-likelihood (Wedderburn, 1974): a pair's score has the variance `φ p (1 - p)`. The
//! dispersion `φ` is 1/2 for two independent games without draws, and is estimated from the residuals. The first stage's
//! errors are carried into the intervals by the delta method.

use std::f64::consts::PI;

use nalgebra::{DMatrix, DVector};

use crate::{
    Checkpoint, Curve, Estimate, Pairing, Ratings,
    bradley_terry::{ELO_PER_LOGIT, MAX_NEWTON_STEPS, PRIOR_PAIRS, TOLERANCE, add_edge, connected, logistic},
    design::Design,
    prior::{self, Posterior, Prior, WeighedPosterior},
};

/// The pairs of games between two baselines that fix the difference of their ratings.
pub const CALIBRATION_PAIRS: u32 = 50;
/// The dispersion of two independent games without draws.
const USUAL_DISPERSION: f64 = 0.5;
/// The dispersion is estimated as if there had also been this many even pairs with the usual one.
const DISPERSION_PRIOR_PAIRS: f64 = 16.0;

/// What kind of player a member of a league is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Player {
    /// A player that is the same in every run of the game.
    Baseline,
    /// Any other opponent.
    Outside,
    /// One of the run's models.
    Champion(Checkpoint),
}

/// Players and their games.
#[derive(Clone, Debug)]
pub struct League {
    /// The players, in any order.
    pub players: Vec<Player>,
    /// The index of the baseline that has 0 Elo.
    pub anchor: usize,
    /// The games that count.
    pub pairings: Vec<Pairing>,
}

/// A league's fitted ratings.
#[derive(Clone, Debug)]
pub struct LeagueFit {
    /// Relative to the anchor.
    pub ratings: Ratings,
    anchor: usize,
    /// The champions' indexes among the players, oldest first.
    champions: Vec<usize>,
    checkpoints: Vec<Checkpoint>,
    /// Its covariance takes the first stage's ratings as exact.
    design: Design,
    dispersion: f64,
}

impl League {
    /// Fits the ratings in the two stages.
    pub fn fit(&self) -> LeagueFit {
        let is_calibration = |pairing: &&Pairing| {
            let is_between_baselines =
                pairing.players.iter().all(|&player| self.players[player] == Player::Baseline);
            is_between_baselines && pairing.tally.pairs() >= u64::from(CALIBRATION_PAIRS)
        };
        let calibration: Vec<Pairing> = self.pairings.iter().filter(is_calibration).copied().collect();
        let baselines = Ratings::fit(self.players.len(), self.anchor, &calibration);
        SecondStage::new(self, &baselines).fit().unwrap_or_else(|| self.with_ratings(baselines))
    }

    /// Fits the ratings in one stage and without the prior, as a tournament does.
    pub fn fit_as_tournament(&self) -> LeagueFit {
        self.with_ratings(Ratings::fit(self.players.len(), self.anchor, &self.pairings))
    }

    fn with_ratings(&self, ratings: Ratings) -> LeagueFit {
        let covariance = ratings.covariance.clone();
        self.fitted(ratings, covariance, USUAL_DISPERSION)
    }

    fn fitted(&self, ratings: Ratings, given_baselines: DMatrix<f64>, dispersion: f64) -> LeagueFit {
        let (champions, checkpoints) = self.champions();
        let design = Design::new(given_baselines, self.anchor, &champions, &checkpoints);
        LeagueFit { ratings, anchor: self.anchor, champions, checkpoints, design, dispersion }
    }

    /// The champions' indexes and checkpoints, oldest first.
    fn champions(&self) -> (Vec<usize>, Vec<Checkpoint>) {
        let champion = |(index, player): (usize, &Player)| match *player {
            Player::Champion(checkpoint) => Some((index, checkpoint)),
            _ => None,
        };
        let mut champions: Vec<_> = self.players.iter().enumerate().filter_map(champion).collect();
        champions.sort_by(|(_, a), (_, b)| a.step.cmp(&b.step).then(a.seconds.total_cmp(&b.seconds)));
        champions.into_iter().unzip()
    }
}

impl LeagueFit {
    /// The champions' ratings in Elo, unless one of them has none.
    pub fn curve(&self) -> Option<Curve> {
        let strengths = self.champions.iter().map(|&champion| self.ratings.strengths[champion]);
        let covariance = self.ratings.covariance.select_rows(&self.champions).select_columns(&self.champions);
        Some(Curve {
            checkpoints: self.checkpoints.clone(),
            mean: DVector::from_vec(strengths.collect::<Option<_>>()?) * ELO_PER_LOGIT,
            covariance: covariance * ELO_PER_LOGIT.powi(2),
        })
    }

    /// A player's rating, with the interval that it has if the first stage's ratings are exact.
    pub fn rating_given_baselines(&self, player: usize) -> Option<Estimate> {
        let strength =
            Estimate::normal(self.ratings.strengths[player]?, self.design.variance([player, self.anchor]));
        Some(strength.map(|logits| logits * ELO_PER_LOGIT))
    }

    /// How much this many more pairs between two players would tell about the latest champion's gain and rating. None if
    /// either has no rating.
    pub fn value_of(&self, players: [usize; 2], pairs: u32) -> Option<f64> {
        let lead = self.ratings.strengths[players[0]]? - self.ratings.strengths[players[1]]?;
        // An uncertain lead flattens the expected score (MacKay, "The Evidence Framework Applied to Classification
        // Networks", 1992).
        let flattening = 1.0 / (1.0 + PI * self.design.variance(players) / 8.0).sqrt();
        let expected = logistic(flattening * lead);
        let information = f64::from(pairs) * flattening * expected * (1.0 - expected) / self.dispersion;
        // Strength is not quite transitive, so a gain against a baseline may differ from that against the run's own past.
        if players.iter().all(|player| self.champions.contains(player)) {
            Some(self.design.value(players, information))
        } else {
            Some(self.design.value_for_rating(players, information))
        }
    }
}

/// The fit of the players that the first stage has left unrated.
struct SecondStage<'a> {
    league: &'a League,
    baselines: &'a Ratings,
    /// The players to fit: the champions, oldest first, and then the opponents.
    free: Vec<usize>,
    /// The champions' steps.
    steps: Vec<u64>,
    /// Those with a free player, each with the virtual even pairs that keep an unbeaten opponent's rating finite.
    pairings: Vec<(Pairing, f64)>,
    dispersion: f64,
}

/// The quasi-log-likelihood at some strengths, and its derivatives by those of all players.
struct Likelihood {
    value: f64,
    gradient: DVector<f64>,
    negative_hessian: DMatrix<f64>,
}

impl<'a> SecondStage<'a> {
    fn new(league: &'a League, baselines: &'a Ratings) -> Self {
        let players = league.players.len();
        let (champions, checkpoints) = league.champions();
        let is_fixed = |player: usize| baselines.strengths[player].is_some();
        let is_played =
            |pairing: &&Pairing| pairing.tally.pairs() > 0 && pairing.players[0] != pairing.players[1];
        let played = league.pairings.iter().filter(is_played);
        // The prior connects the champions with one another.
        let by_prior = champions.windows(2).map(|neighbours| [neighbours[0], neighbours[1]]);
        let is_rated =
            connected(players, league.anchor, played.clone().map(|pairing| pairing.players).chain(by_prior));

        let is_opponent = |player: usize| !matches!(league.players[player], Player::Champion(_));
        let opponents: Vec<usize> = (0..players)
            .filter(|&player| is_rated[player] && !is_fixed(player) && is_opponent(player))
            .collect();
        let virtual_pairs = |player: usize| {
            let meetings = played.clone().filter(|pairing| pairing.players.contains(&player)).count();
            if opponents.contains(&player) { PRIOR_PAIRS / meetings as f64 } else { 0.0 }
        };
        let virtual_pairs: Vec<f64> = (0..players).map(virtual_pairs).collect();
        let pairings = played
            .clone()
            .filter(|pairing| pairing.players.iter().any(|&player| is_rated[player] && !is_fixed(player)))
            .map(|&pairing| (pairing, pairing.players.iter().map(|&player| virtual_pairs[player]).sum()))
            .collect();

        let rated_champions = champions.into_iter().zip(checkpoints).filter(|&(player, _)| is_rated[player]);
        let (mut free, steps): (Vec<_>, _) = rated_champions.map(|(player, at)| (player, at.step)).unzip();
        free.extend(opponents);
        Self { league, baselines, free, steps, pairings, dispersion: USUAL_DISPERSION }
    }

    /// None if there is nobody to fit, or rounding defeats the fit.
    fn fit(mut self) -> Option<LeagueFit> {
        self.free.first()?;
        let players = self.league.players.len();
        let mut strengths =
            DVector::from_fn(players, |player, _| self.baselines.strengths[player].unwrap_or(0.0));
        let typical = Prior::typical(&self.steps)?;
        self.maximise(&mut strengths, &typical)?;
        self.dispersion = self.estimate_dispersion(&strengths);
        let posterior = prior::average_over_grid(&self.steps, |prior| self.maximise(&mut strengths, prior))?;

        let mut known = self.baselines.strengths.clone();
        let mut given_baselines = DMatrix::zeros(players, players);
        for (row, &player) in self.free.iter().enumerate() {
            strengths[player] = posterior.mean[row];
            known[player] = Some(posterior.mean[row]);
            for (column, &other) in self.free.iter().enumerate() {
                given_baselines[(player, other)] = posterior.covariance[(row, column)];
            }
        }
        // The derivative of every strength by those of the first stage. Only the columns of those count.
        let sensitivity = DMatrix::identity(players, players)
            - &given_baselines * self.likelihood(&strengths).negative_hessian;
        let covariance =
            &given_baselines + &sensitivity * &self.baselines.covariance * sensitivity.transpose();
        Some(self.league.fitted(Ratings { strengths: known, covariance }, given_baselines, self.dispersion))
    }

    /// Moves the free players' `strengths` to the posterior's mode, by Newton's method.
    fn maximise(&self, strengths: &mut DVector<f64>, prior: &Prior) -> Option<WeighedPosterior> {
        let mut precision = DMatrix::zeros(self.free.len(), self.free.len());
        precision.view_mut((0, 0), prior.precision.shape()).copy_from(&prior.precision);
        for _ in 0..MAX_NEWTON_STEPS {
            let likelihood = self.likelihood(strengths);
            let mean = strengths.select_rows(&self.free);
            let pull = &precision * &mean;
            let curvature = likelihood.negative_hessian.select_rows(&self.free).select_columns(&self.free);
            let factor = (curvature + &precision).cholesky()?;
            let step = factor.solve(&(likelihood.gradient.select_rows(&self.free) - &pull));
            if step.amax() < 100.0 * TOLERANCE {
                let log_determinants = prior.log_determinant + prior::log_determinant(&factor);
                let log_evidence = likelihood.value - (mean.dot(&pull) + log_determinants) / 2.0;
                return Some((Posterior { mean, covariance: factor.inverse() }, log_evidence));
            }
            // A full step can overshoot far from the mode, so no strength moves by more than half a logit.
            let scale = 1.0 / (2.0 * step.amax()).max(1.0);
            for (&player, change) in self.free.iter().zip(&step) {
                strengths[player] += scale * change;
            }
        }
        None
    }

    fn likelihood(&self, strengths: &DVector<f64>) -> Likelihood {
        let players = strengths.len();
        let mut value = 0.0;
        let mut gradient = DVector::zeros(players);
        let mut negative_hessian = DMatrix::zeros(players, players);
        for &(Pairing { players: [a, b], tally }, virtual_pairs) in &self.pairings {
            let won = (tally.sum(|score| score) + virtual_pairs / 2.0) / self.dispersion;
            let lost = (tally.sum(|score| 1.0 - score) + virtual_pairs / 2.0) / self.dispersion;
            let lead = strengths[a] - strengths[b];
            let [win, loss] = [logistic(lead), logistic(-lead)];
            value += won * win.ln() + lost * loss.ln();
            gradient[a] += won * loss - lost * win;
            gradient[b] -= won * loss - lost * win;
            add_edge(&mut negative_hessian, [a, b], (won + lost) * (win * loss).max(1e-12));
        }
        Likelihood { value, gradient, negative_hessian }
    }

    /// The squared residuals, as a share of the variance that single games would have.
    fn estimate_dispersion(&self, strengths: &DVector<f64>) -> f64 {
        let mut variance = DISPERSION_PRIOR_PAIRS / 4.0;
        let mut squares = USUAL_DISPERSION * variance;
        for &(Pairing { players: [a, b], tally }, _) in &self.pairings {
            let expected = logistic(strengths[a] - strengths[b]);
            squares += tally.sum(|score| (score - expected).powi(2));
            variance += tally.pairs() as f64 * expected * (1.0 - expected);
        }
        squares / variance
    }
}
