//! How a leaf's value travels to the root. Selection reads only [`Edge`](crate::tree::Edge)s, so Gumbel and PUCT work
//! with either rule.

mod expectimax;
mod minimax;

pub(crate) use expectimax::Expectimax;
pub(crate) use minimax::Minimax;
use spar_encoding::NetworkOutput;
use spar_games::{Returns, Rules, definition::SizedState};

use crate::{
    Rng,
    tree::{Edge, NodeId, Tree},
    value::Value,
};

/// A rule for backing values up, with whatever else depends on the kind of game.
pub(crate) trait Backup<S: SizedState>: Send + 'static {
    /// What it keeps in each node.
    type Stats: Default + Send;

    /// Whether nodes get their edges in the order in which they were made, which moving a subtree relies on.
    const EXPANDS_IN_ORDER: bool;

    /// Whether Gumbel search adds [forced playouts](crate::gumbel::forced_playout) below the root.
    const FORCES_PLAYOUTS: bool;

    /// Whether results can be [proven](crate::proof).
    const CAN_PROVE: bool;

    fn new(rules: &Rules) -> Self;

    /// Prepares for a new tree, which has only its root.
    fn start(&mut self, tree: &mut Tree<S, Self::Stats>, rng: &mut Rng);

    /// Takes note of a node that was made just now, and says whether the descent ends there.
    fn enter(&self, tree: &mut Tree<S, Self::Stats>, id: NodeId) -> bool;

    /// The index of the edge to take out of a node where no player has a choice.
    fn fixed_choice(&self, tree: &mut Tree<S, Self::Stats>, id: NodeId) -> Option<usize>;

    /// Gives a leaf the network's output.
    fn evaluate(
        &self,
        tree: &mut Tree<S, Self::Stats>,
        leaf: NodeId,
        output: NetworkOutput<'_>,
        temperature: f32,
    );

    /// Counts a simulation that ended at a leaf, and removes `virtual_visits` from each edge on the way to the root.
    fn back_up(&self, tree: &mut Tree<S, Self::Stats>, leaf: NodeId, virtual_visits: u16);

    /// The root's value and returns under `policy`: Σ π(a) Q(a), with the network's for the moves that were not visited.
    ///
    /// Sequential halving visits poor moves as often as good ones, so a mean over visits would understate it.
    fn value_under_policy(&self, tree: &Tree<S, Self::Stats>, policy: &[f32]) -> (Value, Returns);

    /// A root move's Q-value on the network's scale, once it has been visited.
    fn root_q_value(&self, tree: &Tree<S, Self::Stats>, edge: &Edge) -> Option<Value>;
}
