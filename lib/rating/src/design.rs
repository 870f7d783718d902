//! How much some further games would tell about the figures that users read: a greedy Bayesian experimental design
//! (Chaloner and Verdinelli, "Bayesian Experimental Design: A Review", 1995).
//!
//! Games between `a` and `b` with the Fisher information `I` measure `m = s[a] - s[b]`. They lower the variance of a
//! figure `f` by `cov(f, m)² / (var(m) + 1 / I)`. Their value is the weighted sum of the shares by which the figures'
//! variances fall.

use nalgebra::DMatrix;

use crate::{
    Checkpoint,
    bradley_terry::covariance_of_differences,
    curve::{GAIN_SINCE, RECENT_SINCE, earlier_champion},
};

/// The weight of the latest champion's gain since a quarter of the time.
const GAIN_WEIGHT: f64 = 1.0;
/// That of its gain since half of the time, which tells whether it is still gaining.
const RECENT_GAIN_WEIGHT: f64 = 0.5;
/// That of its rating, by which runs are compared. It is the highest because these games still help later champions,
/// while those for a gain soon fall out of its span.
const RATING_WEIGHT: f64 = 1.8;

#[derive(Clone, Debug)]
pub(crate) struct Design {
    /// `[players, players]`.
    covariance: DMatrix<f64>,
    /// Each figure is a difference between two players, and has a weight. The first is the rating, and the others are gains.
    figures: Vec<([usize; 2], f64)>,
}

impl Design {
    /// `champions` are the indexes in `covariance` of those with these `checkpoints`, and `anchor` is that of a player
    /// whose strength is known.
    pub fn new(
        covariance: DMatrix<f64>,
        anchor: usize,
        champions: &[usize],
        checkpoints: &[Checkpoint],
    ) -> Self {
        let mut figures = Vec::new();
        if let Some(latest) = champions.len().checked_sub(1) {
            figures.push(([champions[latest], anchor], RATING_WEIGHT));
            for (share, weight) in [(GAIN_SINCE, GAIN_WEIGHT), (RECENT_SINCE, RECENT_GAIN_WEIGHT)] {
                let earlier = earlier_champion(checkpoints, latest, share);
                figures.extend(earlier.map(|earlier| ([champions[latest], champions[earlier]], weight)));
            }
        }
        Self { covariance, figures }
    }

    /// The variance of the difference between two players.
    pub fn variance(&self, players: [usize; 2]) -> f64 {
        covariance_of_differences(&self.covariance, players, players)
    }

    /// The value of measuring the difference between two players with this much Fisher information.
    pub fn value(&self, players: [usize; 2], information: f64) -> f64 {
        self.value_for(&self.figures, players, information)
    }

    /// The same for the rating alone.
    pub fn value_for_rating(&self, players: [usize; 2], information: f64) -> f64 {
        self.value_for(&self.figures[..self.figures.len().min(1)], players, information)
    }

    fn value_for(&self, figures: &[([usize; 2], f64)], players: [usize; 2], information: f64) -> f64 {
        let measured_variance = self.variance(players) + 1.0 / information;
        let share_removed = |figure: [usize; 2]| {
            let covariance = covariance_of_differences(&self.covariance, figure, players);
            covariance.powi(2) / measured_variance / self.variance(figure).max(1e-12)
        };
        figures.iter().map(|&(figure, weight)| weight * share_removed(figure)).sum()
    }
}
