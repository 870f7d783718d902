//! PUCT search, as in AlphaZero: visit counts are the policy.

use rand::RngExt;
use rand_distr::{Distribution, Gamma};

use crate::{
    Rng,
    tree::{Edge, best},
};

/// The settings of PUCT search.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Puct {
    /// The weight of the prior against values in -1..=1.
    pub exploration: f32,
    /// An unvisited move is valued this much below its parent, times the root of the prior already explored.
    pub first_play_reduction: f32,
    /// The network's logits are divided by this. Gumbel search trains a sharp policy, which PUCT needs softened.
    pub prior_temperature: f32,
    /// The share of the root's prior that is replaced by Dirichlet noise.
    pub noise_share: f32,
    /// The noise's total concentration, divided evenly among the legal moves.
    pub noise_concentration: f32,
    /// The move is drawn in proportion to `visits ^ (1 / temperature)`; 0 plays the most visited.
    pub temperature: f32,
}

impl Default for Puct {
    /// Plays as well as it can: no noise and no temperature.
    fn default() -> Self {
        Self {
            exploration: 0.7,
            first_play_reduction: 0.05,
            prior_temperature: 2.0,
            noise_share: 0.0,
            noise_concentration: 10.0,
            temperature: 0.0,
        }
    }
}

impl Puct {
    /// Mixes one draw of noise into the root's normalised priors.
    pub(crate) fn add_noise(&self, rng: &mut Rng, edges: &mut [Edge], noise: &mut Vec<f32>) {
        let gamma = Gamma::new(self.noise_concentration / edges.len() as f32, 1.0);
        let (Ok(gamma), true) = (gamma, self.noise_share > 0.0) else { return };
        noise.clear();
        noise.extend(edges.iter().map(|_| gamma.sample(rng).max(1e-30)));
        let total: f32 = noise.iter().sum();
        for (edge, noise) in edges.iter_mut().zip(&*noise) {
            edge.prior += self.noise_share * (noise / total - edge.prior);
        }
    }

    #[inline]
    pub(crate) fn select(&self, value: f32, edges: &[Edge]) -> usize {
        let (mut started, mut visits, mut sum, mut explored) = (1, 1, value, 0.0);
        for edge in edges.iter().filter(|edge| edge.started() > 0) {
            (started, visits) = (started + edge.started(), visits + edge.visits);
            (sum, explored) = (sum + edge.value_sum, explored + edge.prior);
        }
        let unvisited = sum / visits as f32 - self.first_play_reduction * explored.sqrt();
        let urge = self.exploration * (started as f32).sqrt();
        best(edges.iter().map(|edge| {
            let count = edge.started() as f32;
            // A pending descent counts as a loss for whoever takes this edge, which steers the next one away.
            let q = if count > 0.0 { (edge.value_sum - f32::from(edge.pending)) / count } else { unvisited };
            q + urge * edge.prior / (1.0 + count)
        }))
    }

    /// The visits as a distribution, or the priors if there are none.
    pub(crate) fn visit_policy(edges: &[Edge], policy: &mut Vec<f32>) {
        let total = edges.iter().map(|edge| edge.visits).sum::<u32>() as f32;
        policy.clear();
        policy.extend(
            edges.iter().map(|edge| if total > 0.0 { edge.visits as f32 / total } else { edge.prior }),
        );
    }

    pub(crate) fn choose(&self, rng: &mut Rng, edges: &[Edge], policy: &[f32]) -> usize {
        let top = policy.iter().copied().fold(0.0, f32::max);
        if self.temperature <= 0.0 {
            let tie_break =
                |(edge, &p): (&Edge, &f32)| if p == top { edge.mean().unwrap_or(0.0) } else { -2.0 };
            return best(edges.iter().zip(policy).map(tie_break));
        }
        // The largest of weight / Exp(1) falls on each move in proportion to its weight.
        best(policy.iter().map(|p| {
            (p / top).powf(self.temperature.recip()) / -rng.random::<f32>().max(f32::MIN_POSITIVE).ln()
        }))
    }
}
