//! PUCT search, as in AlphaZero: visit counts are the policy.

use rand::RngExt;
use rand_distr::{Distribution, Gamma};

use crate::{Rng, argmax::argmax, tree::Edge, value::Value};

/// A move's lower confidence bound is trusted once it has this share of the visits of the most visited move.
const LEAST_VISIT_SHARE: f32 = 0.15;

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
    /// The move is drawn in proportion to `visits ^ (1 / temperature)`; 0 plays the best.
    pub temperature: f32,
    /// At a temperature of 0, the best move has the highest lower confidence bound (LCB), `Q - lcb / √visits`. That
    /// gives a good move that the search found late its due. With 0, the best move is the most visited.
    pub lcb: f32,
}

impl Default for Puct {
    /// Plays as well as it can: no noise and no temperature.
    fn default() -> Self {
        Self {
            exploration: 0.7,
            first_play_reduction: 0.2,
            prior_temperature: 2.0,
            noise_share: 0.0,
            noise_concentration: 10.0,
            temperature: 0.0,
            lcb: 0.5,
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
    fn of<'a>(network_value: Value, edges: impl Iterator<Item = &'a Edge>) -> Self {
        let mut sums = Self { started: 1, visits: 1, value_sum: network_value.0, prior: 0.0 };
        for edge in edges.filter(|edge| edge.started() > 0) {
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

    /// Selection: argmax of Q(a) + U(a), as if the moves that are proven to lose were not there. A high prior would
    /// otherwise keep the search on such a move.
    #[inline]
    pub(crate) fn select(
        &self,
        network_value: Value,
        edges: &[Edge],
        is_lost: impl Fn(&Edge) -> bool,
    ) -> usize {
        let tried = TriedEdges::of(network_value, edges.iter().filter(|edge| !is_lost(edge)));
        let fpu = self.first_play_urgency(&tried);
        let scale = self.exploration * (tried.started as f32).sqrt();
        let score = |edge: &Edge| q_with_virtual_loss(edge).unwrap_or(fpu).0 + exploration_term(edge, scale);
        argmax(edges.iter().map(|edge| if is_lost(edge) { f32::NEG_INFINITY } else { score(edge) }))
    }

    /// The visits as a distribution, or the priors if there are none.
    pub(crate) fn visit_policy(edges: &[Edge], policy: &mut Vec<f32>) {
        let total = edges.iter().map(|edge| edge.visits).sum::<u32>() as f32;
        policy.clear();
        policy.extend(
            edges.iter().map(|edge| if total > 0.0 { edge.visits as f32 / total } else { edge.prior }),
        );
    }

    /// The best of the moves that are not proven to lose. Without visits, that is the network's choice.
    pub(crate) fn best_move(&self, edges: &[Edge], is_lost: impl Fn(&Edge) -> bool) -> usize {
        let most_visits =
            edges.iter().filter(|edge| !is_lost(edge)).map(|edge| edge.visits).max().unwrap_or(0);
        let least_visits = most_visits as f32 * if self.lcb > 0.0 { LEAST_VISIT_SHARE } else { 1.0 };
        argmax(edges.iter().map(|edge| match edge.q_value() {
            _ if is_lost(edge) || (edge.visits as f32) < least_visits => f32::NEG_INFINITY,
            Some(Value(q)) => q - self.lcb / (edge.visits as f32).sqrt(),
            None => edge.prior,
        }))
    }

    /// The move to play: drawn at the temperature, or else the best.
    pub(crate) fn choose(
        &self,
        rng: &mut Rng,
        edges: &[Edge],
        policy: &[f32],
        is_lost: impl Fn(&Edge) -> bool,
    ) -> usize {
        if self.temperature <= 0.0 {
            return self.best_move(edges, is_lost);
        }
        let top = policy.iter().copied().fold(0.0, f32::max);
        // The largest of weight / Exp(1) falls on each move in proportion to its weight.
        argmax(policy.iter().map(|p| {
            (p / top).powf(self.temperature.recip()) / -rng.random::<f32>().max(f32::MIN_POSITIVE).ln()
        }))
    }
}

#[cfg(test)]
mod tests {
    use spar_games::Action;

    use super::*;
    use crate::tree::ROOT;

    #[test]
    fn the_best_move_has_the_highest_lower_bound_among_those_with_enough_visits_that_are_not_lost() {
        let edge = |(visits, q): (u32, f32)| {
            let value_sum = q * visits as f32;
            Edge {
                action: Action(0),
                virtual_visits: 0,
                visits,
                value_sum,
                logit: 0.0,
                prior: 0.25,
                child: ROOT,
            }
        };
        let edges = [(100, 0.1), (25, 0.14), (36, 0.2), (9, 0.9)].map(edge);
        let with_lcb = |lcb| Puct { lcb, ..Puct::default() };
        assert_eq!(with_lcb(0.0).best_move(&edges, |_| false), 0);
        assert_eq!(with_lcb(0.5).best_move(&edges, |_| false), 2);
        assert_eq!(with_lcb(0.5).best_move(&edges, |edge| edge.visits == 36), 0);
        assert_eq!(with_lcb(0.5).best_move(&edges, |edge| edge.visits == 100), 3);
    }
}
