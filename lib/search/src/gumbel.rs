//! Gumbel search with sequential halving (Danihelka et al., "Policy improvement by planning with Gumbel", 2022).
//!
//! It improves on the network's policy even with a handful of simulations, which is what makes short runs learn.

use rand::RngExt;

use crate::{
    Rng,
    tree::{Edge, best},
};

/// The settings of Gumbel search.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gumbel {
    /// At most this many root moves are searched.
    pub root_moves: u32,
    /// Values count as `(visit_offset + most visits) * value_scale * q` logits, with q in -1..=1.
    pub visit_offset: f32,
    /// See `visit_offset`.
    pub value_scale: f32,
    /// The scale of the noise at the root: 1 samples from the improved policy, 0 plays its best move.
    pub noise: f32,
}

impl Default for Gumbel {
    fn default() -> Self {
        Self { root_moves: 8, visit_offset: 50.0, value_scale: 0.2, noise: 1.0 }
    }
}

impl Gumbel {
    /// One draw of noise for each root move.
    pub(crate) fn draw_noise(&self, rng: &mut Rng, moves: usize, noise: &mut Vec<f32>) {
        noise.clear();
        noise.extend(
            (0..moves).map(|_| -(-rng.random::<f32>().max(f32::MIN_POSITIVE).ln()).ln() * self.noise),
        );
    }

    /// Each edge's logit plus its scaled value. An unvisited edge takes the node's mixed value.
    #[inline]
    fn improved_logits(&self, value: f32, edges: &[Edge]) -> impl Iterator<Item = f32> {
        let (mut visits, mut most, mut mass, mut weighted) = (0, 0, 0.0, 0.0);
        for edge in edges {
            if let Some(mean) = edge.mean() {
                let prior = edge.prior.max(1e-30);
                (visits, most) = (visits + edge.visits, edge.visits.max(most));
                (mass, weighted) = (mass + prior, weighted + prior * mean);
            }
        }
        let searched = if visits > 0 { visits as f32 * weighted / mass } else { 0.0 };
        let mixed = (value + searched) / (visits + 1) as f32;
        let scale = (self.visit_offset + most as f32) * self.value_scale;
        edges.iter().map(move |edge| edge.logit + scale * edge.mean().unwrap_or(mixed))
    }

    /// The policy to train towards.
    #[inline]
    pub(crate) fn improved_policy(&self, value: f32, edges: &[Edge], policy: &mut Vec<f32>) {
        policy.clear();
        policy.extend(self.improved_logits(value, edges));
        let top = policy.iter().copied().fold(f32::MIN, f32::max);
        policy.iter_mut().for_each(|p| *p = (*p - top).exp());
        let scale = policy.iter().sum::<f32>().recip();
        policy.iter_mut().for_each(|p| *p *= scale);
    }

    /// Below the root: the edge whose share of the visits lags furthest behind the improved policy.
    #[inline]
    pub(crate) fn select(&self, value: f32, edges: &[Edge], scratch: &mut Vec<f32>) -> usize {
        let total = edges.iter().map(Edge::started).sum::<u32>();
        if total == 0 {
            return best(edges.iter().map(|edge| edge.logit));
        }
        self.improved_policy(value, edges, scratch);
        best(edges.iter().zip(&*scratch).map(|(edge, p)| p - edge.started() as f32 / (total + 1) as f32))
    }

    /// At the root: the best of the edges that have exactly `visits` visits.
    #[inline]
    pub(crate) fn select_root(&self, value: f32, edges: &[Edge], noise: &[f32], visits: u32) -> usize {
        let scores = self.improved_logits(value, edges).zip(noise).zip(edges);
        best(scores.map(
            |((logit, noise), edge)| if edge.started() == visits { logit + noise } else { f32::NEG_INFINITY },
        ))
    }

    /// Sequential halving: how many visits the root move has that simulation number `simulation` goes to.
    pub(crate) fn scheduled_visits(&self, legal_moves: usize, simulations: u32, mut simulation: u32) -> u32 {
        let mut moves = self.root_moves.min(legal_moves as u32);
        if moves <= 1 {
            return simulation;
        }
        let phases = moves.next_power_of_two().ilog2();
        let mut visits = 0;
        loop {
            let rounds = (simulations / (phases * moves)).max(1);
            if simulation < rounds * moves {
                return visits + simulation / moves;
            }
            simulation -= rounds * moves;
            visits += rounds;
            moves = (moves / 2).max(2);
        }
    }
}
