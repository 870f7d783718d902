//! Backup for games with chance, scores or other than two players: a return for each seat, in the game's units, with chance nodes.
//!
//! Each seat selects by its own return, as in max-n (Luckhardt and Irani, 1986). A node's returns are recomputed from
//! its children's after each simulation, so that a chance node can weigh its outcomes by their true probabilities:
//!
//! | Node | Returns |
//! |---|---|
//! | A choice | `(v + Σ N(a)² Q(a)) / (1 + Σ N(a)²)`, where `v` is the network's. The squares keep moves that were only explored from dragging the mean down |
//! | Chance, as an afterstate | `Σ p(o) Q(o)`, with `v` in place of each outcome that has not been visited |
//! | Other chance | `Σ p(o) Q(o)` once all outcomes have been visited, and until then the mean over visits |
//! | A forced move | Its child's. The network is not asked |
//!
//! Every descent through a chance node draws again. Keeping one outcome would let the search see the future.

use std::hash::{DefaultHasher, Hash, Hasher};

use rand::Rng as _;
use spar_encoding::NetworkOutput;
use spar_games::{Geometry, Returns, Rules, Turn, ValueScale, definition::SizedState, outcome_at};

use super::Backup;
use crate::{
    Rng,
    tree::{Edge, NodeId, ROOT, Tree},
    value::Value,
};

/// 2^64 over the golden ratio. Its multiples, modulo 2^64, cover that range about as evenly as any sequence can.
const GOLDEN_RATIO_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// With chance or scores, good and poor moves differ by a small share of the range of returns, and the selection rules
/// would hardly tell them apart. So the Q-values of a node are stretched to fill -1..1, by at most this factor.
const MAX_STRETCH: f32 = 10.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum NodeKind {
    /// A seat has a choice, or is to move at the root.
    Choice {
        seat: usize,
    },
    /// Chance's turn, which the network values from a seat's side.
    Afterstate {
        seat: usize,
    },
    Chance,
    #[default]
    ForcedMove,
}

pub(crate) struct NodeStats {
    kind: NodeKind,
    /// The final returns that the network expects, if it was asked.
    network: Returns,
    /// The final returns that the search expects.
    mean: Returns,
    /// Seeds its draws. It depends on chance's outcomes since the root, but not on the players' moves. So two moves are
    /// compared under the same luck: the method of common random numbers.
    luck: u64,
}

impl Default for NodeStats {
    fn default() -> Self {
        Self { kind: NodeKind::default(), network: Returns::zero(0), mean: Returns::zero(0), luck: 0 }
    }
}

pub(crate) struct Expectimax {
    geometry: Geometry,
    scale: ValueScale,
    max_stretch: f32,
}

/// The weighted mean of the visited children's returns, where the network's take the weight that is missing from one.
#[inline]
fn completed_mean<S: SizedState>(
    tree: &Tree<S, NodeStats>,
    id: NodeId,
    weight: impl Fn(usize, &Edge) -> f32,
) -> Returns {
    let players = tree.node(ROOT).stats.network.len();
    let mut mean = Returns::zero(players);
    let mut missing = 1.0;
    for (index, edge) in tree.edges(id).iter().enumerate().filter(|(_, edge)| edge.visits > 0) {
        let weight = weight(index, edge);
        mean.add_scaled(weight, &tree.node(edge.child).stats.mean);
        missing -= weight;
    }
    mean.add_scaled(missing, &tree.node(id).stats.network);
    mean
}

/// A node's returns, by the table at the top of this file.
#[inline]
fn mean_returns<S: SizedState>(tree: &Tree<S, NodeStats>, id: NodeId) -> Returns {
    let edges = tree.edges(id);
    match tree.node(id).stats.kind {
        NodeKind::Choice { .. } => {
            let weight = |edge: &Edge| (edge.visits as f32).powi(2);
            let total = 1.0 + edges.iter().map(weight).sum::<f32>();
            completed_mean(tree, id, |_, edge| weight(edge) / total)
        }
        NodeKind::Chance if edges.iter().any(|edge| edge.visits == 0) => {
            let total = edges.iter().map(|edge| edge.visits).sum::<u32>() as f32;
            completed_mean(tree, id, |_, edge| edge.visits as f32 / total)
        }
        NodeKind::Afterstate { .. } | NodeKind::Chance | NodeKind::ForcedMove => {
            completed_mean(tree, id, |_, edge| edge.prior)
        }
    }
}

impl Expectimax {
    /// What each seat has already earned, which the network's values leave out.
    #[inline]
    fn earned(&self, state: &impl SizedState) -> Returns {
        if self.geometry.has_points { state.returns() } else { Returns::zero(self.geometry.players) }
    }

    /// The final returns that the network's values stand for. The first value is that of `seat`.
    #[inline]
    fn network_returns(&self, state: &impl SizedState, seat: usize, output: NetworkOutput<'_>) -> Returns {
        let players = self.geometry.players;
        let mut returns = self.earned(state);
        for (later, value) in output.values().enumerate() {
            returns[(seat + later) % players] += self.scale.to_return(value);
        }
        if self.geometry.returns.is_zero_sum() {
            returns[1 - seat] = -returns[seat];
        }
        returns
    }

    /// The mover's value at the root, on the network's scale, for these final returns.
    fn root_value<S: SizedState>(&self, tree: &Tree<S, NodeStats>, returns: &Returns) -> Value {
        let root = &tree.node(ROOT).state;
        let seat = root.turn().seat().expect("a seat is to move at the root");
        Value(self.scale.to_value(returns[seat] - self.earned(root)[seat]))
    }

    /// Gives a node and its edges the values in -1..=1 that the selection rules read: the mover's returns, centred and
    /// scaled by their own spread, as in MuZero's min-max normalisation (Schrittwieser et al., 2020).
    #[inline]
    fn normalise<S: SizedState>(&self, tree: &mut Tree<S, NodeStats>, id: NodeId, seat: usize) {
        let network = tree.node(id).stats.network[seat];
        let visited = tree.edges(id).iter().filter(|edge| edge.visits > 0);
        let children = visited.map(|edge| tree.node(edge.child).stats.mean[seat]);
        let (min, max) = children.fold((network, network), |(min, max), q| (min.min(q), max.max(q)));
        let full_half_width = match self.scale {
            ValueScale::Linear { half_width, .. } => half_width,
            ValueScale::Softsign { scale } => scale,
        };
        let centre = (min + max) / 2.0;
        let stretch = ((max - min) / 2.0).max(full_half_width / self.max_stretch).recip();
        tree.node_mut(id).value = Value((network - centre) * stretch);
        tree.update_visited_edges(id, |edge, child| {
            edge.value_sum = edge.visits as f32 * (child.stats.mean[seat] - centre) * stretch;
        });
    }
}

impl<S: SizedState> Backup<S> for Expectimax {
    type Stats = NodeStats;

    const EXPANDS_IN_ORDER: bool = false;
    const FORCES_PLAYOUTS: bool = true;
    const CAN_PROVE: bool = false;

    fn new(rules: &Rules) -> Self {
        let geometry = rules.geometry;
        let has_scores = geometry.has_points || geometry.returns.bounds().is_none();
        let max_stretch = if rules.has_chance || has_scores { MAX_STRETCH } else { 1.0 };
        Self { geometry, scale: geometry.value_scale(), max_stretch }
    }

    fn start(&mut self, tree: &mut Tree<S, NodeStats>, rng: &mut Rng) {
        let root = tree.node_mut(ROOT);
        let seat = root.state.turn().seat().expect("a seat is to move at the root");
        root.stats.kind = NodeKind::Choice { seat };
        root.stats.luck = rng.next_u64();
    }

    #[inline]
    fn enter(&self, tree: &mut Tree<S, NodeStats>, id: NodeId) -> bool {
        let (parent, action) = tree.origin(id);
        let mut luck = parent.stats.luck;
        if matches!(parent.stats.kind, NodeKind::Afterstate { .. } | NodeKind::Chance) {
            let mut hasher = DefaultHasher::new();
            (luck, action).hash(&mut hasher);
            luck = hasher.finish();
        }
        let node = tree.node_mut(id);
        node.stats.luck = luck;
        node.stats.kind = match node.state.turn() {
            Turn::Over => {
                node.is_terminal = true;
                node.stats.mean = node.state.returns();
                return true;
            }
            Turn::Seat(_) if node.state.candidate_actions().nth(1).is_none() => NodeKind::ForcedMove,
            Turn::Seat(seat) => NodeKind::Choice { seat },
            Turn::Chance => {
                node.state.afterstate_seat().map_or(NodeKind::Chance, |seat| NodeKind::Afterstate { seat })
            }
        };
        matches!(node.stats.kind, NodeKind::Choice { .. } | NodeKind::Afterstate { .. })
    }

    #[inline]
    fn fixed_choice(&self, tree: &mut Tree<S, NodeStats>, id: NodeId) -> Option<usize> {
        let NodeStats { kind, luck, .. } = tree.node(id).stats;
        if matches!(kind, NodeKind::Choice { .. }) {
            return None;
        }
        // Most afterstates are never passed through, so their edges are made only now.
        if tree.edges(id).is_empty() {
            if kind == NodeKind::ForcedMove {
                tree.expand(id, &[0.0], 1.0);
            } else {
                tree.expand_chance(id);
            }
        }
        // A low-discrepancy sequence from a random start: each draw has the true probabilities, and together they
        // follow those far more closely than independent draws would.
        let edges = tree.edges(id);
        let draws = edges.iter().map(Edge::started).sum::<u32>();
        let point = luck.wrapping_add(GOLDEN_RATIO_STEP.wrapping_mul(draws.into()));
        let quantile = point as f32 / u64::MAX as f32;
        Some(outcome_at(edges.iter().map(|edge| edge.prior), quantile))
    }

    #[inline]
    fn evaluate(
        &self,
        tree: &mut Tree<S, NodeStats>,
        leaf: NodeId,
        output: NetworkOutput<'_>,
        temperature: f32,
    ) {
        let seat = match tree.node(leaf).stats.kind {
            NodeKind::Choice { seat } => {
                tree.expand(leaf, output.logits, temperature);
                seat
            }
            NodeKind::Afterstate { seat } => seat,
            NodeKind::Chance | NodeKind::ForcedMove => unreachable!("a descent does not end at such a node"),
        };
        let node = tree.node_mut(leaf);
        node.stats.network = self.network_returns(&node.state, seat, output);
        node.stats.mean = node.stats.network;
    }

    #[inline]
    fn back_up(&self, tree: &mut Tree<S, NodeStats>, leaf: NodeId, virtual_visits: u16) {
        tree.walk_to_root(leaf, |_, edge| {
            edge.virtual_visits -= virtual_visits;
            edge.visits += 1;
        });
        let mut id = leaf;
        while id != ROOT {
            id = tree.node(id).parent;
            tree.node_mut(id).stats.mean = mean_returns(tree, id);
            if let NodeKind::Choice { seat } = tree.node(id).stats.kind {
                self.normalise(tree, id, seat);
            }
        }
    }

    fn value_under_policy(&self, tree: &Tree<S, NodeStats>, policy: &[f32]) -> (Value, Returns) {
        let returns = completed_mean(tree, ROOT, |index, _| policy[index]);
        (self.root_value(tree, &returns), returns)
    }

    fn root_q_value(&self, tree: &Tree<S, NodeStats>, edge: &Edge) -> Option<Value> {
        (edge.visits > 0).then(|| self.root_value(tree, &tree.node(edge.child).stats.mean))
    }
}
