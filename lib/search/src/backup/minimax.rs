//! Backup for two players who win, draw or lose without chance: one value, which changes its sign with the mover.

use spar_encoding::NetworkOutput;
use spar_games::{Returns, Rules, definition::SizedState};

use super::Backup;
use crate::{
    Rng,
    tree::{Edge, NodeId, ROOT, Tree},
    value::Value,
};

pub(crate) struct Minimax;

impl<S: SizedState> Backup<S> for Minimax {
    type Stats = ();

    const EXPANDS_IN_ORDER: bool = true;
    const FORCES_PLAYOUTS: bool = false;
    const CAN_PROVE: bool = true;

    fn new(_: &Rules) -> Self {
        Self
    }

    fn start(&mut self, _: &mut Tree<S, ()>, _: &mut Rng) {}

    #[inline]
    fn enter(&self, tree: &mut Tree<S, ()>, id: NodeId) -> bool {
        let node = tree.node_mut(id);
        if let Some(outcome) = node.state.outcome() {
            node.is_terminal = true;
            node.value = Value(outcome.value_for(node.state.to_move()));
        }
        true
    }

    #[inline]
    fn fixed_choice(&self, _: &mut Tree<S, ()>, _: NodeId) -> Option<usize> {
        None
    }

    #[inline]
    fn evaluate(&self, tree: &mut Tree<S, ()>, leaf: NodeId, output: NetworkOutput<'_>, temperature: f32) {
        tree.expand(leaf, output.logits, temperature);
        tree.node_mut(leaf).value = Value(output.value);
    }

    #[inline]
    fn back_up(&self, tree: &mut Tree<S, ()>, leaf: NodeId, virtual_visits: u16) {
        let leaf_value = tree.node(leaf).value.of(tree.node(leaf).state.to_move());
        tree.walk_to_root(leaf, |parent, edge| {
            edge.virtual_visits -= virtual_visits;
            edge.add_visit(leaf_value.for_mover(parent.state.to_move()));
        });
    }

    fn value_under_policy(&self, tree: &Tree<S, ()>, policy: &[f32]) -> (Value, Returns) {
        let root = tree.node(ROOT);
        let mut visited_mass = 0.0;
        let mut sum = 0.0;
        for (edge, &probability) in tree.edges(ROOT).iter().zip(policy) {
            if let Some(Value(q)) = edge.q_value() {
                visited_mass += probability;
                sum += probability * q;
            }
        }
        let value = Value(sum + (1.0 - visited_mass) * root.value.0);
        (value, value.returns(root.state.to_move()))
    }

    fn root_q_value(&self, _: &Tree<S, ()>, edge: &Edge) -> Option<Value> {
        edge.q_value()
    }
}
