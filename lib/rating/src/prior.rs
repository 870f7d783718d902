//! The prior on a run's strength over its training, which lets each champion's games inform its neighbours' ratings.
//!
//! The idea is that of Whole-History Rating (Coulom, 2008). Strength is a Gaussian process over `u`, the doublings of
//! the optimizer's steps since the first champion, and is the sum of:
//!
//! - a straight line, with any plausible level and slope;
//! - an integrated Wiener process, by which the slope changes (the prior of a cubic smoothing spline);
//! - a Wiener process and white noise, by which champions stray from the smooth curve.
//!
//! How fast the slope changes and how far champions stray differ from run to run. So the posterior is averaged over a
//! grid of both, each weighted by its marginal likelihood (Rasmussen and Williams, "Gaussian Processes for Machine
//! Learning", 2006, chapter 5). Nothing in the prior favours a gain over a loss.
//!
//! The unit of strength is the logit, which is 174 Elo.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

/// The standard deviation of the first champion's strength.
const LEVEL: f64 = 4.0;
/// That of the gain in the first doubling.
const SLOPE: f64 = 1.5;
/// The grid's standard deviations of the slope's change over a doubling.
const BENDS: [f64; 4] = [0.07, 0.25, 0.8, 2.5];
/// The grid's standard deviations of the white noise, and of the Wiener process over a doubling.
const STRAYS: [f64; 4] = [0.03, 0.1, 0.3, 1.0];

/// The prior at one point of the grid. Its mean is zero.
pub(crate) struct Prior {
    /// The inverse of the covariance, `[champions, champions]`.
    pub precision: DMatrix<f64>,
    /// Of the covariance.
    pub log_determinant: f64,
}

impl Prior {
    /// A prior from the middle of the grid, for champions with these steps.
    pub fn typical(steps: &[u64]) -> Option<Self> {
        Self::new(steps, BENDS[2], STRAYS[1])
    }

    /// None only if rounding defeats the inversion.
    fn new(steps: &[u64], bend: f64, stray: f64) -> Option<Self> {
        let first = steps.iter().copied().min().unwrap_or(0);
        let doublings: Vec<f64> =
            steps.iter().map(|&step| ((step as f64 + 1.0) / (first as f64 + 1.0)).log2()).collect();
        let kernel = |row: usize, column: usize| {
            let [u, v] = [doublings[row], doublings[column]];
            let earlier = u.min(v);
            let line = LEVEL.powi(2) + SLOPE.powi(2) * u * v;
            let integrated_wiener = earlier.powi(3) / 3.0 + (u - v).abs() * earlier.powi(2) / 2.0;
            let noise = f64::from(row == column);
            line + bend.powi(2) * integrated_wiener + stray.powi(2) * (earlier + noise)
        };
        let factor = DMatrix::from_fn(steps.len(), steps.len(), kernel).cholesky()?;
        Some(Self { precision: factor.inverse(), log_determinant: log_determinant(&factor) })
    }
}

pub(crate) fn log_determinant(factor: &Cholesky<f64, Dyn>) -> f64 {
    2.0 * factor.l_dirty().diagonal().iter().map(|entry| entry.ln()).sum::<f64>()
}

/// A normal posterior.
pub(crate) struct Posterior {
    pub mean: DVector<f64>,
    pub covariance: DMatrix<f64>,
}

/// The posterior under one prior, with the logarithm of its marginal likelihood up to a constant.
pub(crate) type WeighedPosterior = (Posterior, f64);

/// The mean and the covariance of the mixture of the posteriors that `fit` gives for the grid's priors.
pub(crate) fn average_over_grid(
    steps: &[u64],
    mut fit: impl FnMut(&Prior) -> Option<WeighedPosterior>,
) -> Option<Posterior> {
    let grid = BENDS.into_iter().flat_map(|bend| STRAYS.map(|stray| (bend, stray)));
    let fits: Vec<_> = grid.filter_map(|(bend, stray)| fit(&Prior::new(steps, bend, stray)?)).collect();
    let size = fits.first()?.0.mean.len();
    let best = fits.iter().map(|(_, log_evidence)| *log_evidence).fold(f64::MIN, f64::max);
    let total: f64 = fits.iter().map(|(_, log_evidence)| (log_evidence - best).exp()).sum();
    let weight = |log_evidence: f64| (log_evidence - best).exp() / total;

    let mut mean = DVector::zeros(size);
    for (posterior, log_evidence) in &fits {
        mean += &posterior.mean * weight(*log_evidence);
    }
    let mut covariance = DMatrix::zeros(size, size);
    for (posterior, log_evidence) in &fits {
        let offset = &posterior.mean - &mean;
        covariance += (&posterior.covariance + &offset * offset.transpose()) * weight(*log_evidence);
    }
    let is_finite = mean.iter().chain(&covariance).all(|entry| entry.is_finite());
    is_finite.then_some(Posterior { mean, covariance })
}
