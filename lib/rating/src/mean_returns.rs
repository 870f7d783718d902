//! The mean returns of a run's champions in a game for one, under the [prior](crate::prior) on their learning curve.

use nalgebra::{DMatrix, DVector};

use crate::{
    Checkpoint, Curve, Estimate, Moments, Z95,
    design::Design,
    prior::{self, Posterior, Prior},
};

/// A champion's few games say little about their variance, so it is pooled with its neighbours' over this many.
const POOLED_GAMES: u32 = 24;

/// The fitted mean returns of champions, oldest first.
#[derive(Clone, Debug)]
pub struct ReturnsFit {
    curve: Curve,
    bounds: Option<(f32, f32)>,
    /// The variance of one game's return, for each champion.
    variances: Vec<f64>,
    /// Its last player stands for a return of zero.
    design: Design,
}

impl ReturnsFit {
    /// Fits champions to the returns of their games, which lie within `bounds` if the game has any. None if none has played.
    pub fn new(champions: &[(Checkpoint, Moments)], bounds: Option<(f32, f32)>) -> Option<Self> {
        let (checkpoints, returns): (Vec<Checkpoint>, Vec<Moments>) = champions.iter().copied().unzip();
        let count = returns.len();
        let variances: Vec<f64> =
            (0..count).map(|champion| pooled_variance(&returns, champion, bounds)).collect::<Option<_>>()?;
        let means = || returns.iter().filter_map(|own| own.mean());
        let [least, most] = [means().reduce(f64::min)?, means().reduce(f64::max)?];
        // A lead of one logit is about one standard deviation of a game's result, so that is the prior's unit here.
        let unit = variances[count - 1].sqrt().max((most - least) / 4.0);

        let observed =
            DVector::from_fn(count, |index, _| (returns[index].mean().unwrap_or(most) - most) / unit);
        let weights = DVector::from_fn(count, |index, _| {
            f64::from(returns[index].count) * unit.powi(2) / variances[index]
        });
        let fit = |prior: &Prior| {
            let factor = (&prior.precision + DMatrix::from_diagonal(&weights)).cholesky()?;
            let weighted = weights.component_mul(&observed);
            let mean = factor.solve(&weighted);
            let log_evidence =
                (mean.dot(&weighted) - prior.log_determinant - prior::log_determinant(&factor)) / 2.0;
            Some((Posterior { mean, covariance: factor.inverse() }, log_evidence))
        };
        let steps: Vec<u64> = checkpoints.iter().map(|checkpoint| checkpoint.step).collect();
        let posterior = prior::average_over_grid(&steps, fit)?;

        let mean = (posterior.mean * unit).add_scalar(most);
        let covariance = posterior.covariance * unit.powi(2);
        let with_zero = covariance.clone().resize(count + 1, count + 1, 0.0);
        let design = Design::new(with_zero, count, &Vec::from_iter(0..count), &checkpoints);
        Some(Self { curve: Curve { checkpoints, mean, covariance }, bounds, variances, design })
    }

    /// The champions' mean returns.
    pub fn curve(&self) -> &Curve {
        &self.curve
    }

    /// A champion's mean return, within the bounds.
    pub fn mean_return(&self, champion: usize) -> Estimate {
        let mean = Estimate::normal(self.curve.mean[champion], self.curve.covariance[(champion, champion)]);
        self.bounds.map_or(mean, |(min, max)| mean.map(|value| value.max(min.into()).min(max.into())))
    }

    /// How much this many more games of a champion would tell about the latest one's gain and mean return.
    pub fn value_of(&self, champion: usize, games: u32) -> f64 {
        self.design.value([champion, self.variances.len()], f64::from(games) / self.variances[champion])
    }
}

/// The variance of a game's return, from the games of a champion and of those nearest to it. It follows from the width
/// of their mean's interval, and so is never zero.
fn pooled_variance(returns: &[Moments], champion: usize, bounds: Option<(f32, f32)>) -> Option<f64> {
    let mut nearest: Vec<usize> = (0..returns.len()).collect();
    nearest.sort_by_key(|other| other.abs_diff(champion));
    let mut pooled = Moments::default();
    for other in nearest {
        if pooled.count < POOLED_GAMES {
            pooled += returns[other];
        }
    }
    let error = pooled.estimate(bounds)?.margin() / Z95;
    Some((error.powi(2) * f64::from(pooled.count)).max(1e-12))
}
