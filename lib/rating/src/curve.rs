//! A run's learning curve: what it has gained lately, and whether it is still gaining.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use crate::{Estimate, bradley_terry::covariance_of_differences};

/// The gain is measured since this share of the time.
pub(crate) const GAIN_SINCE: f64 = 0.25;
/// A gain that has ended shows sooner when it is measured since this share.
pub(crate) const RECENT_SINCE: f64 = 0.5;

/// Where in its run a champion was published.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Checkpoint {
    /// The optimizer steps behind it.
    pub step: u64,
    /// The run's clock.
    pub seconds: f64,
}

/// Where a run's strength is heading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    /// The games do not tell yet.
    #[default]
    Unclear,
    /// It is gaining, so more time is worth it.
    Improving,
    /// More time would gain little or nothing.
    Stalled,
    /// It is weaker than it has been.
    Falling,
}

/// A champion's lead over an earlier one.
#[derive(Clone, Copy, Debug)]
pub struct CurveGain {
    /// The earlier champion's index.
    pub since: usize,
    /// The whole lead.
    pub total: Estimate,
    /// The lead for each doubling of the time between the two.
    pub per_doubling: Estimate,
}

/// A trend with the figure that shows it.
#[derive(Clone, Copy, Debug)]
pub struct Assessment {
    /// Where the strength is heading.
    pub trend: Trend,
    /// The index of the earlier champion that `figure` compares with.
    pub since: usize,
    /// After a fall, the whole lead, which is negative. Otherwise the gain for each doubling of the time.
    pub figure: Estimate,
}

/// The strengths of a run's champions, oldest first, in Elo or in the game's returns.
#[derive(Clone, Debug)]
pub struct Curve {
    pub(crate) checkpoints: Vec<Checkpoint>,
    /// `[champions]`.
    pub(crate) mean: DVector<f64>,
    /// `[champions, champions]`.
    pub(crate) covariance: DMatrix<f64>,
}

/// The champion before `champion` whose time is nearest, as a ratio, to this share of its own.
pub(crate) fn earlier_champion(checkpoints: &[Checkpoint], champion: usize, share: f64) -> Option<usize> {
    let distance =
        |earlier: usize| (doublings(checkpoints[earlier], checkpoints[champion]) + share.log2()).abs();
    (0..champion).min_by(|&a, &b| distance(a).total_cmp(&distance(b)))
}

/// How often the time has doubled between two checkpoints. The run's clock counts in milliseconds.
fn doublings(from: Checkpoint, to: Checkpoint) -> f64 {
    (to.seconds.max(1e-3) / from.seconds.max(1e-3)).log2()
}

impl Curve {
    /// How much stronger one champion is than another.
    pub fn lead(&self, champion: usize, other: usize) -> Estimate {
        let variance = covariance_of_differences(&self.covariance, [champion, other], [champion, other]);
        Estimate::normal(self.mean[champion] - self.mean[other], variance)
    }

    /// What a champion has gained since about a quarter of its time. None if no champion is noticeably earlier.
    pub fn gain(&self, champion: usize) -> Option<CurveGain> {
        self.gain_since(champion, GAIN_SINCE)
    }

    fn gain_since(&self, champion: usize, share: f64) -> Option<CurveGain> {
        const LEAST_DOUBLINGS: f64 = 0.1;
        let since = earlier_champion(&self.checkpoints, champion, share)?;
        let doublings = doublings(self.checkpoints[since], self.checkpoints[champion]);
        let total = self.lead(champion, since);
        let per_doubling = total.map(|lead| lead / doublings);
        (doublings >= LEAST_DOUBLINGS).then_some(CurveGain { since, total, per_doubling })
    }

    /// The strongest earlier champion's index and a champion's lead over it, if that is surely below `-tolerance`.
    fn fall(&self, champion: usize, tolerance: f64) -> Option<(usize, Estimate)> {
        let leads = (0..champion).map(|earlier| (earlier, self.lead(champion, earlier)));
        leads.filter(|(_, lead)| lead.high < -tolerance).min_by(|(_, a), (_, b)| a.value.total_cmp(&b.value))
    }

    /// The gain since a quarter or since half of the time, if it is less than `worthwhile` for each doubling, and surely
    /// less than twice that.
    fn stall(&self, champion: usize, worthwhile: f64) -> Option<CurveGain> {
        let mut gains =
            [GAIN_SINCE, RECENT_SINCE].into_iter().filter_map(|share| self.gain_since(champion, share));
        let is_small = |gain: &CurveGain| {
            gain.per_doubling.value < worthwhile && gain.per_doubling.high < 2.0 * worthwhile
        };
        gains.find(is_small)
    }

    /// The trend at a champion, unless none is noticeably earlier. `worthwhile` is the least gain for which someone would
    /// double the time.
    pub fn assess(&self, champion: usize, worthwhile: f64) -> Option<Assessment> {
        let gain = self.gain(champion)?;
        if let Some((since, figure)) = self.fall(champion, worthwhile) {
            return Some(Assessment { trend: Trend::Falling, since, figure });
        }
        if let Some(CurveGain { since, per_doubling, .. }) = self.stall(champion, worthwhile) {
            return Some(Assessment { trend: Trend::Stalled, since, figure: per_doubling });
        }
        let recent = self.gain_since(champion, RECENT_SINCE).unwrap_or(gain);
        let is_gaining = gain.total.low > 0.0 && recent.per_doubling.value >= worthwhile;
        let trend = if is_gaining { Trend::Improving } else { Trend::Unclear };
        Some(Assessment { trend, since: gain.since, figure: gain.per_doubling })
    }
}
