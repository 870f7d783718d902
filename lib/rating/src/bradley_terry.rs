//! One rating for each player, fitted to all their games by the Bradley-Terry model.
//!
//! Player `a` has a strength `s[a]` in logits, and its expected score against `b` is `p = 1 / (1 + exp(s[b] - s[a]))`
//! (Bradley and Terry, "Rank Analysis of Incomplete Block Designs: I", 1952). A pair of games in which `a` has the mean
//! score `x` adds `x ln p + (1 - x) ln(1 - p)` to the log-likelihood, so a draw is half a win. Newton's method finds the
//! maximum.
//!
//! The covariance of the strengths is the sandwich estimator `H⁻¹ B H⁻¹` (White, "Maximum Likelihood Estimation of
//! Misspecified Models", 1982). `H` is the negative Hessian, to which each pair adds `p (1 - p)`, and `B` is the
//! observed variance of the gradient, to which it adds `(x - p)²`. So draws and lopsided openings narrow the intervals,
//! and players that do not fit on one scale widen them.

use std::f64::consts::LN_10;

use nalgebra::{DMatrix, DVector};

use crate::{Estimate, Tally, Z95};

pub(crate) const ELO_PER_LOGIT: f64 = 400.0 / LN_10;
/// The prior: each player has this many virtual pairs with an even score, divided among its opponents. That keeps the
/// rating of an unbeaten player finite, and fades as real games come in.
pub(crate) const PRIOR_PAIRS: f64 = 0.25;
pub(crate) const MAX_NEWTON_STEPS: usize = 200;
/// The fit has converged once a step changes no pairing's difference in strength by this many logits.
pub(crate) const TOLERANCE: f64 = 1e-6;

/// All the pairs of games between two players.
#[derive(Clone, Copy, Debug)]
pub struct Pairing {
    /// The two players' indexes.
    pub players: [usize; 2],
    /// The results, from the first one's side.
    pub tally: Tally,
}

/// Fitted ratings, relative to an anchor.
#[derive(Clone, Debug)]
pub struct Ratings {
    /// In logits. None for a player that no chain of games connects to the anchor.
    pub(crate) strengths: Vec<Option<f64>>,
    /// `[players, players]`, in logits squared.
    pub(crate) covariance: DMatrix<f64>,
}

impl Ratings {
    /// Fits players `0..players`, with `anchor` at 0 Elo. If rounding defeats the fit, no other player gets a rating.
    pub fn fit(players: usize, anchor: usize, pairings: &[Pairing]) -> Self {
        let is_played =
            |pairing: &Pairing| pairing.tally.pairs() > 0 && pairing.players[0] != pairing.players[1];
        let pairings: Vec<Pairing> = pairings.iter().copied().filter(is_played).collect();
        let is_connected = connected(players, anchor, pairings.iter().map(|pairing| pairing.players));
        let free: Vec<usize> =
            (0..players).filter(|&player| is_connected[player] && player != anchor).collect();

        let mut strengths = DVector::zeros(players);
        let mut inverse = DMatrix::zeros(players, players);
        let mut gradient_variance = DMatrix::zeros(players, players);
        for _ in 0..MAX_NEWTON_STEPS {
            let derivatives = Derivatives::at(&strengths, &pairings);
            let Some(inverted) = invert_over(&derivatives.negative_hessian, &free) else {
                let only_anchor = (0..players).map(|player| (player == anchor).then_some(0.0));
                return Self {
                    strengths: only_anchor.collect(),
                    covariance: DMatrix::zeros(players, players),
                };
            };
            inverse = inverted;
            gradient_variance = derivatives.gradient_variance;
            let step = &inverse * &derivatives.gradient;
            let change = |&Pairing { players: [a, b], .. }: &Pairing| (step[a] - step[b]).abs();
            let largest_change = pairings.iter().map(change).fold(0.0, f64::max);
            // A full step can overshoot far from the maximum, so no difference moves by more than one logit.
            strengths += step / largest_change.max(1.0);
            if largest_change < TOLERANCE {
                break;
            }
        }
        Self {
            strengths: (0..players).map(|player| is_connected[player].then_some(strengths[player])).collect(),
            covariance: &inverse * gradient_variance * &inverse,
        }
    }

    /// How many Elo stronger `player` is than `other`, if games connect both to the anchor.
    pub fn difference(&self, player: usize, other: usize) -> Option<Estimate> {
        let value = (self.strengths[player]? - self.strengths[other]?) * ELO_PER_LOGIT;
        let variance = covariance_of_differences(&self.covariance, [player, other], [player, other]);
        let error = Z95 * ELO_PER_LOGIT * variance.max(0.0).sqrt();
        Some(Estimate { value, low: value - error, high: value + error })
    }
}

/// The expected score of a player who is this many logits stronger.
pub(crate) fn logistic(lead: f64) -> f64 {
    1.0 / (1.0 + f64::exp(-lead))
}

/// The covariance of `s[a] - s[b]` and `s[c] - s[d]`, given that of `s`.
pub(crate) fn covariance_of_differences(of: &DMatrix<f64>, [a, b]: [usize; 2], [c, d]: [usize; 2]) -> f64 {
    of[(a, c)] + of[(b, d)] - (of[(a, d)] + of[(c, b)])
}

/// The derivatives of the log-likelihood by the strengths, with the prior.
struct Derivatives {
    /// `[players]`.
    gradient: DVector<f64>,
    /// `H`, `[players, players]`.
    negative_hessian: DMatrix<f64>,
    /// `B`, `[players, players]`.
    gradient_variance: DMatrix<f64>,
}

impl Derivatives {
    fn at(strengths: &DVector<f64>, pairings: &[Pairing]) -> Self {
        let players = strengths.len();
        let mut opponents = vec![0.0; players];
        for player in pairings.iter().flat_map(|pairing| pairing.players) {
            opponents[player] += 1.0;
        }
        let mut gradient = DVector::zeros(players);
        let mut negative_hessian = DMatrix::zeros(players, players);
        let mut gradient_variance = DMatrix::zeros(players, players);
        for &Pairing { players: [a, b], tally } in pairings {
            let prior_pairs = PRIOR_PAIRS * (1.0 / opponents[a] + 1.0 / opponents[b]);
            let expected = logistic(strengths[a] - strengths[b]);

            let residual = tally.sum(|score| score - expected) + prior_pairs * (0.5 - expected);
            gradient[a] += residual;
            gradient[b] -= residual;

            let variance = (expected * (1.0 - expected)).max(1e-12);
            add_edge(&mut negative_hessian, [a, b], (tally.pairs() as f64 + prior_pairs) * variance);

            // The virtual pairs count as wholly won or lost, so that a run of draws does not claim certainty.
            let prior_squares = prior_pairs * (0.25 + (0.5 - expected).powi(2));
            let squares = tally.sum(|score| (score - expected).powi(2)) + prior_squares;
            add_edge(&mut gradient_variance, [a, b], squares);
        }
        Self { gradient, negative_hessian, gradient_variance }
    }
}

/// Adds a weighted edge between two players to a graph Laplacian, which both `H` and `B` are.
pub(crate) fn add_edge(laplacian: &mut DMatrix<f64>, [a, b]: [usize; 2], weight: f64) {
    laplacian[(a, a)] += weight;
    laplacian[(b, b)] += weight;
    laplacian[(a, b)] -= weight;
    laplacian[(b, a)] -= weight;
}

/// The inverse of the rows and columns in `free`, with zeros in all others.
///
/// Without its anchor, the Laplacian of a connected graph is positive definite, so only rounding can make this fail.
fn invert_over(matrix: &DMatrix<f64>, free: &[usize]) -> Option<DMatrix<f64>> {
    let block = matrix.select_rows(free).select_columns(free).cholesky()?.inverse();
    let mut inverse = DMatrix::zeros(matrix.nrows(), matrix.ncols());
    for (block_column, &column) in free.iter().enumerate() {
        for (block_row, &row) in free.iter().enumerate() {
            inverse[(row, column)] = block[(block_row, block_column)];
        }
    }
    Some(inverse)
}

/// For each player, whether a chain of edges leads from it to the anchor.
pub(crate) fn connected(
    players: usize,
    anchor: usize,
    edges: impl Iterator<Item = [usize; 2]> + Clone,
) -> Vec<bool> {
    let mut reached: Vec<bool> = (0..players).map(|player| player == anchor).collect();
    while let Some([a, b]) = edges.clone().find(|&[a, b]| reached[a] != reached[b]) {
        reached[a] = true;
        reached[b] = true;
    }
    reached
}
