//! PUCT search, as in AlphaZero: visit counts are the policy.

use rand::RngExt;
use rand_distr::{Distribution, Gamma};

use crate::{Rng, argmax::argmax, tree::Edge, value::Value};

/// The settings of PUCT search.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Puct {
    /// c_puct: the weight of the prior against values in -1..=1.
    pub exploration: f32,
    /// The FPU (first-play urgency) reduction: an unvisited move is valued below its parent by this, times the square
    /// root of the prior of the moves already tried.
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

/// Sums over the edges of a node that have been tried. The node's own evaluation counts as one visit.
struct TriedEdges {
    /// Visits, with the virtual ones.
    started: u32,
    visits: u32,
    value_sum: f32,
    prior: f32,
}

impl TriedEdges {
    #[inline]
    fn of(network_value: Value, edges: &[Edge]) -> Self {
        let mut sums = Self { started: 1, visits: 1, value_sum: network_value.0, prior: 0.0 };
        for edge in edges.iter().filter(|edge| edge.started() > 0) {
            sums.started += edge.started();
            sums.visits += edge.visits;
            sums.value_sum += edge.value_sum;
            sums.prior += edge.prior;
        }
        sums
    }
}

/// Q(a) with virtual loss: (W(a) - virtual visits) / (N(a) + virtual visits). A simulation that waits for the network
/// counts as a loss for whoever takes the edge, which steers the next one elsewhere.
#[inline]
fn q_with_virtual_loss(edge: &Edge) -> Option<Value> {
    let visits = edge.started() as f32;
    (visits > 0.0).then(|| Value((edge.value_sum - f32::from(edge.virtual_visits)) / visits))
}

/// The exploration term U(a) = c_puct · √N · P(a) / (1 + N(a)), given the node's `scale` = c_puct · √N.
#[inline]
fn exploration_term(edge: &Edge, scale: f32) -> f32 {
    scale * edge.prior / (1.0 + edge.started() as f32)
}

impl Puct {
    /// Mixes Dirichlet noise η into the root's priors: P = (1 - ε) P + ε η. Normalised Gamma draws are Dirichlet.
    pub(crate) fn add_noise(&self, rng: &mut Rng, edges: &mut [Edge], noise: &mut Vec<f32>) {
        let gamma = Gamma::new(self.noise_concentration / edges.len() as f32, 1.0);
        let gamma = match gamma {
            Ok(gamma) if self.noise_share > 0.0 => gamma,
            _ => return,
        };
        noise.clear();
        noise.extend(edges.iter().map(|_| gamma.sample(rng).max(1e-30)));
        let total: f32 = noise.iter().sum();
        for (edge, noise) in edges.iter_mut().zip(&*noise) {
            edge.prior += self.noise_share * (noise / total - edge.prior);
        }
    }

    /// FPU (first-play urgency), the Q-value of an unvisited move: Q(parent) - reduction · √(Σ P of the tried moves).
    #[inline]
    fn first_play_urgency(&self, tried: &TriedEdges) -> Value {
        Value(tried.value_sum / tried.visits as f32 - self.first_play_reduction * tried.prior.sqrt())
    }

    /// Selection: argmax of Q(a) + U(a).
    #[inline]
    pub(crate) fn select(&self, network_value: Value, edges: &[Edge]) -> usize {
        let tried = TriedEdges::of(network_value, edges);
        let fpu = self.first_play_urgency(&tried);
        let scale = self.exploration * (tried.started as f32).sqrt();
        argmax(
            edges
                .iter()
                .map(|edge| q_with_virtual_loss(edge).unwrap_or(fpu).0 + exploration_term(edge, scale)),
        )
    }

    /// The visits as a distribution, or the priors if there are none.
    pub(crate) fn visit_policy(edges: &[Edge], policy: &mut Vec<f32>) {
        let total = edges.iter().map(|edge| edge.visits).sum::<u32>() as f32;
        policy.clear();
        policy.extend(
            edges.iter().map(|edge| if total > 0.0 { edge.visits as f32 / total } else { edge.prior }),
        );
    }

    /// The move to play: drawn at the temperature, or else the most visited, with ties going to the higher Q-value.
    pub(crate) fn choose(&self, rng: &mut Rng, edges: &[Edge], policy: &[f32]) -> usize {
        let top = policy.iter().copied().fold(0.0, f32::max);
        if self.temperature <= 0.0 {
            let tie_break =
                |(edge, &p): (&Edge, &f32)| if p == top { edge.q_value().map_or(0.0, |q| q.0) } else { -2.0 };
            return argmax(edges.iter().zip(policy).map(tie_break));
        }
        // The largest of weight / Exp(1) falls on each move in proportion to its weight.
        argmax(policy.iter().map(|p| {
            (p / top).powf(self.temperature.recip()) / -rng.random::<f32>().max(f32::MIN_POSITIVE).ln()
        }))
    }
}
