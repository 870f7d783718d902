//! One rating for each player, fitted to all their games (the Bradley-Terry model, with a draw as half a win).

use std::f64::consts::LN_10;

use crate::{Estimate, Tally, Z95};

const ELO_PER_LOGIT: f64 = 400.0 / LN_10;
/// Each player is imagined to have split this many pairs, spread over its opponents. That keeps the rating of an
/// unbeaten player finite, and fades as real games come in.
const PRIOR_PAIRS: f64 = 0.25;

/// All the pairs between two players, from the first one's side.
#[derive(Clone, Copy, Debug)]
pub struct Encounter {
    /// Their indexes.
    pub players: [usize; 2],
    /// The results.
    pub tally: Tally,
}

type Matrix = Vec<Vec<f64>>;

/// Fitted ratings, relative to an anchor.
#[derive(Clone, Debug)]
pub struct Ratings {
    /// In logits. None for a player that no chain of games connects to the anchor.
    strengths: Vec<Option<f64>>,
    covariance: Matrix,
}

/// Adds an encounter's weight to a graph Laplacian.
fn couple(matrix: &mut Matrix, [a, b]: [usize; 2], weight: f64) {
    for (row, col, sign) in [(a, a, 1.0), (b, b, 1.0), (a, b, -1.0), (b, a, -1.0)] {
        matrix[row][col] += sign * weight;
    }
}

/// Inverts a positive definite matrix over the `free` indexes by Gauss-Jordan elimination. The rest become zero.
fn invert(mut matrix: Matrix, free: &[bool]) -> Matrix {
    for (row, entries) in matrix.iter_mut().enumerate() {
        entries
            .iter_mut()
            .zip(free)
            .filter(|(_, is_free)| !(free[row] && **is_free))
            .for_each(|(entry, _)| *entry = 0.0);
    }
    for pivot in (0..free.len()).filter(|&index| free[index]) {
        let scale = std::mem::replace(&mut matrix[pivot][pivot], 1.0).recip();
        let scaled: Vec<f64> = matrix[pivot].iter().map(|entry| entry * scale).collect();
        for row in &mut matrix {
            let factor = std::mem::take(&mut row[pivot]);
            row.iter_mut().zip(&scaled).for_each(|(entry, scaled)| *entry -= factor * scaled);
        }
        matrix[pivot] = scaled;
    }
    matrix
}

fn apply(matrix: &Matrix, vector: &[f64]) -> Vec<f64> {
    matrix.iter().map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum()).collect()
}

fn connected(players: usize, anchor: usize, encounters: &[Encounter]) -> Vec<bool> {
    let mut reached: Vec<bool> = (0..players).map(|player| player == anchor).collect();
    while let Some(link) = encounters.iter().find(|link| reached[link.players[0]] != reached[link.players[1]])
    {
        link.players.into_iter().for_each(|player| reached[player] = true);
    }
    reached
}

impl Ratings {
    /// Fits players `0..players` by Newton's method, with `anchor` at 0 Elo.
    pub fn fit(players: usize, anchor: usize, encounters: &[Encounter]) -> Self {
        let played = |link: &Encounter| link.tally.pairs() > 0 && link.players[0] != link.players[1];
        let encounters: Vec<Encounter> = encounters.iter().copied().filter(played).collect();
        let reached = connected(players, anchor, &encounters);
        let free: Vec<bool> = (0..players).map(|player| reached[player] && player != anchor).collect();
        let mut opponents = vec![0.0; players];
        encounters.iter().flat_map(|link| link.players).for_each(|player| opponents[player] += 1.0);

        let (mut strengths, zero) = (vec![0.0; players], vec![vec![0.0; players]; players]);
        let (mut inverse, mut spread) = (zero.clone(), zero.clone());
        for _ in 0..200 {
            let (mut gradient, mut curvature) = (vec![0.0; players], zero.clone());
            spread = zero.clone();
            for &Encounter { players: pair @ [a, b], tally } in &encounters {
                let prior = PRIOR_PAIRS * (1.0 / opponents[a] + 1.0 / opponents[b]);
                let expected = 1.0 / (1.0 + f64::exp(strengths[b] - strengths[a]));
                let (surplus, variance) =
                    (tally.sum(|s| s - expected) + prior * (0.5 - expected), expected * (1.0 - expected));
                gradient[a] += surplus;
                gradient[b] -= surplus;
                couple(&mut curvature, pair, (tally.pairs() as f64 + prior) * variance.max(1e-12));
                // The imagined pairs count as wholly won or lost, so that a run of draws does not claim certainty.
                couple(
                    &mut spread,
                    pair,
                    tally.sum(|s| (s - expected).powi(2)) + prior * (0.25 + (0.5 - expected).powi(2)),
                );
            }
            inverse = invert(curvature, &free);
            let step = apply(&inverse, &gradient);
            let longest = encounters
                .iter()
                .map(|link| (step[link.players[0]] - step[link.players[1]]).abs())
                .fold(0.0, f64::max);
            strengths.iter_mut().zip(step).for_each(|(strength, step)| *strength += step / longest.max(1.0));
            if longest < 1e-6 {
                break;
            }
        }
        // The sandwich estimator: it measures how pairs really scatter, so draws and lopsided openings narrow the
        // intervals, and players that do not fit one scale widen them.
        let covariance = inverse.iter().map(|row| apply(&inverse, &apply(&spread, row))).collect();
        Self {
            strengths: strengths
                .into_iter()
                .zip(reached)
                .map(|(strength, known)| known.then_some(strength))
                .collect(),
            covariance,
        }
    }

    /// How many Elo stronger `player` is than `other`, if games connect both to the anchor.
    pub fn difference(&self, player: usize, other: usize) -> Option<Estimate> {
        let (value, c) =
            ((self.strengths[player]? - self.strengths[other]?) * ELO_PER_LOGIT, &self.covariance);
        let error = Z95
            * ELO_PER_LOGIT
            * (c[player][player] + c[other][other] - 2.0 * c[player][other]).max(0.0).sqrt();
        Some(Estimate { value, low: value - error, high: value + error })
    }
}
