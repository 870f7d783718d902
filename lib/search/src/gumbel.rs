//! Gumbel search with sequential halving (Danihelka et al., "Policy improvement by planning with Gumbel", 2022).
//!
//! It improves on the network's policy even with a handful of simulations, which is what makes short runs learn.
//! Below, π is the prior, N(a) an edge's visits, q(a) its mean value, and v the network's value of the node.

use rand::RngExt;

use crate::{Rng, argmax::argmax, tree::Edge, value::Value};

/// The settings of Gumbel search.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gumbel {
    /// The paper's m: at most this many root moves are sampled and searched.
    pub root_moves: u32,
    /// The paper's c_visit. A Q-value in -1..=1 counts as σ(q) = (c_visit + max N) · c_scale · q logits.
    pub visit_offset: f32,
    /// The paper's c_scale: a larger one trusts the search more, and the prior less.
    pub value_scale: f32,
    /// The network's logits are divided by this. Above 1, the improved policy forgets part of the prior, so that
    /// training cannot sharpen it without bound.
    pub prior_temperature: f32,
    /// The scale of the Gumbel noise at the root: 1 samples from the improved policy, 0 plays its best move.
    pub noise: f32,
}

impl Default for Gumbel {
    fn default() -> Self {
        Self { root_moves: 8, visit_offset: 50.0, value_scale: 0.2, prior_temperature: 1.0, noise: 1.0 }
    }
}

/// Sums over the visited edges of a node.
#[derive(Default)]
struct VisitedEdges {
    /// Σ N(a)
    visits: u32,
    /// max N(a)
    max_visits: u32,
    /// Σ π(a)
    prior: f32,
    /// Σ π(a) q(a)
    weighted_q: f32,
}

impl VisitedEdges {
    #[inline]
    fn of(edges: &[Edge]) -> Self {
        let mut sums = Self::default();
        for edge in edges {
            if let Some(Value(q)) = edge.q_value() {
                // A prior may have underflowed to zero, and their sum is a divisor.
                let prior = edge.prior.max(1e-30);
                sums.visits += edge.visits;
                sums.max_visits = sums.max_visits.max(edge.visits);
                sums.prior += prior;
                sums.weighted_q += prior * q;
            }
        }
        sums
    }
}

/// The mixed value, which interpolates between the network's value and the visited edges' Q-values:
///
/// v_mix = (v + Σ N(a) · Σ π(a) q(a) / Σ π(a)) / (1 + Σ N(a)), with each sum over the visited edges.
#[inline]
fn mixed_value(network_value: Value, visited: &VisitedEdges) -> Value {
    let searched =
        if visited.visits > 0 { visited.visits as f32 * visited.weighted_q / visited.prior } else { 0.0 };
    Value((network_value.0 + searched) / (visited.visits + 1) as f32)
}

/// The completed Q-value: q(a) if the edge was visited, and otherwise the mixed value.
#[inline]
fn completed_q(edge: &Edge, mixed_value: Value) -> Value {
    edge.q_value().unwrap_or(mixed_value)
}

/// The first edge whose visits have fallen below √(π(a) · Σ N / 2), like KataGo's forced playouts (Wu, 2019).
///
/// Gumbel's own rule never returns to a move whose Q-value looks poor. Where that can be one unlucky roll, the search
/// needs this floor in order to converge.
#[inline]
pub(crate) fn forced_playout(edges: &[Edge]) -> Option<usize> {
    let total = edges.iter().map(Edge::started).sum::<u32>() as f32;
    edges.iter().position(|edge| ((edge.started() + 1) as f32).powi(2) <= edge.prior * total / 2.0)
}

/// Turns logits into probabilities, in place.
#[inline]
fn softmax(logits: &mut [f32]) {
    let largest = logits.iter().copied().fold(f32::MIN, f32::max);
    for logit in logits.iter_mut() {
        *logit = (*logit - largest).exp();
    }
    let scale = logits.iter().sum::<f32>().recip();
    for weight in logits {
        *weight *= scale;
    }
}

/// A draw from Gumbel(0, 1): -ln(-ln U), with U uniform.
fn standard_gumbel(rng: &mut Rng) -> f32 {
    let uniform = rng.random::<f32>().max(f32::MIN_POSITIVE);
    -(-uniform.ln()).ln()
}

impl Gumbel {
    /// Draws g(a) for each root move. The largest of g(a) + logit(a) are a sample from π without replacement.
    pub(crate) fn draw_noise(&self, rng: &mut Rng, moves: usize, noise: &mut Vec<f32>) {
        noise.clear();
        noise.extend((0..moves).map(|_| standard_gumbel(rng) * self.noise));
    }

    /// The slope of σ(q) = (c_visit + max N) · c_scale · q. Values count for more as the visits grow.
    #[inline]
    fn sigma_slope(&self, max_visits: u32) -> f32 {
        (self.visit_offset + max_visits as f32) * self.value_scale
    }

    /// logit(a) + σ(completed Q(a)) for each edge.
    #[inline]
    fn improved_logits(&self, network_value: Value, edges: &[Edge]) -> impl Iterator<Item = f32> {
        let visited = VisitedEdges::of(edges);
        let mixed = mixed_value(network_value, &visited);
        let slope = self.sigma_slope(visited.max_visits);
        edges.iter().map(move |edge| edge.logit + slope * completed_q(edge, mixed).0)
    }

    /// The improved policy, which is the training target: π' = softmax(logits + σ(completed Q)).
    #[inline]
    pub(crate) fn improved_policy(&self, network_value: Value, edges: &[Edge], policy: &mut Vec<f32>) {
        policy.clear();
        policy.extend(self.improved_logits(network_value, edges));
        softmax(policy);
    }

    /// Selection below the root: argmax of π'(a) - N(a) / (1 + Σ N), which keeps the visits in proportion to π'.
    /// Here N counts virtual visits too.
    #[inline]
    pub(crate) fn select(&self, network_value: Value, edges: &[Edge], scratch: &mut Vec<f32>) -> usize {
        let total = edges.iter().map(Edge::started).sum::<u32>();
        if total == 0 {
            return argmax(edges.iter().map(|edge| edge.logit));
        }
        self.improved_policy(network_value, edges, scratch);
        argmax(edges.iter().zip(&*scratch).map(|(edge, p)| p - edge.started() as f32 / (total + 1) as f32))
    }

    /// Selection at the root: argmax of g(a) + logit(a) + σ(completed Q(a)) among the edges with exactly `visits`
    /// visits. Moves that sequential halving has dropped have fewer.
    #[inline]
    pub(crate) fn select_root(
        &self,
        network_value: Value,
        edges: &[Edge],
        noise: &[f32],
        visits: u32,
    ) -> usize {
        let scores = self.improved_logits(network_value, edges).zip(noise).zip(edges);
        argmax(scores.map(
            |((logit, noise), edge)| if edge.started() == visits { logit + noise } else { f32::NEG_INFINITY },
        ))
    }

    /// The schedule of sequential halving: simulation number `simulation` goes to a root move with this many visits.
    ///
    /// The n simulations are split over ⌈log2 m⌉ phases. In each, every remaining move gets
    /// max(1, ⌊n / (phases · moves)⌋) visits, and then the worse half is dropped, down to two.
    pub(crate) fn sequential_halving_visits(
        &self,
        legal_moves: usize,
        simulations: u32,
        mut simulation: u32,
    ) -> u32 {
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
