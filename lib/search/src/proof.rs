//! Results that are certain, as in MCTS-Solver (Winands, Björnsson and Saito, "Monte-Carlo Tree Search Solver", 2008).
//!
//! A node is proven once one of its moves is a proven win, or once all of them are proven. Descents then end there, with
//! its exact value. This applies only to games for two without chance or scores.

use spar_games::{Outcome, after, definition::SizedState};

use crate::{
    tree::{Edge, NodeId, ROOT, Tree},
    value::Value,
};

/// How much a search does to prove results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Proving {
    /// The end of a game is a value like any other, and is averaged with them.
    #[default]
    Off,
    /// It proves what follows from the ends of games that it meets.
    On,
    /// It also tries every move of each new node for an immediate win, however unlikely the network finds it.
    WithLookahead,
}

/// The result of perfect play for the player to move at a node. On an edge, that is the player who makes the move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Proof {
    /// 1 for a win, 0 for a draw and -1 for a loss.
    pub result: i8,
    /// The moves from here to the end of the game, or to a position that the game's solver has solved.
    plies: u16,
}

impl Proof {
    /// The proof of a position that needs no further move to show its result.
    pub fn immediate(result: i8) -> Self {
        Self { result, plies: 0 }
    }

    pub fn is_win(self) -> bool {
        self.result > 0
    }

    pub fn is_loss(self) -> bool {
        self.result < 0
    }

    pub fn value(self) -> Value {
        Value(self.result.into())
    }

    /// Orders proofs as their player would: by result, and then the quickest win and the slowest loss.
    fn preference(self) -> (i8, i32) {
        (self.result, -i32::from(self.result) * i32::from(self.plies))
    }
}

/// The proof of an edge out of a node, if it has one.
#[inline]
pub(crate) fn of_edge<S: SizedState, T: Default>(
    tree: &Tree<S, T>,
    id: NodeId,
    edge: &Edge,
) -> Option<Proof> {
    let child = (edge.child != ROOT).then(|| tree.node(edge.child))?;
    let Proof { result, plies } = child.proof?;
    let is_same_mover = child.state.to_move() == tree.node(id).state.to_move();
    Some(Proof { result: if is_same_mover { result } else { -result }, plies: plies.saturating_add(1) })
}

/// The index and the proof of a node's best edge, if its edges prove it. Of equal ones, that is the most visited.
pub(crate) fn best_edge<S: SizedState, T: Default>(tree: &Tree<S, T>, id: NodeId) -> Option<(usize, Proof)> {
    let edges = tree.edges(id);
    let proofs = edges.iter().map(|edge| of_edge(tree, id, edge));
    let proven = proofs.clone().enumerate().filter_map(|(index, proof)| Some((index, proof?)));
    let best = proven.max_by_key(|&(index, proof)| (proof.preference(), edges[index].visits))?;
    (best.1.is_win() || proofs.clone().all(|proof| proof.is_some())).then_some(best)
}

/// Marks a node as proven. Then gives the edges above it their exact values, for as long as that proves their nodes too.
pub(crate) fn record<S: SizedState, T: Default>(tree: &mut Tree<S, T>, mut id: NodeId, mut proof: Proof) {
    while id != ROOT {
        let node = tree.node_mut(id);
        node.proof = Some(proof);
        node.is_terminal = true;
        node.value = proof.value();
        let value = node.value.of(node.state.to_move());
        let parent = node.parent;
        let Value(for_parent) = value.for_mover(tree.node(parent).state.to_move());
        let edge = tree.edge_to(id);
        edge.value_sum = for_parent * edge.visits as f32;
        let Some((_, best)) = best_edge(tree, parent) else { return };
        id = parent;
        proof = best;
    }
}

/// Proves a node that has just been expanded, if one of its moves wins at once.
#[inline]
pub(crate) fn look_ahead<S: SizedState, T: Default>(tree: &mut Tree<S, T>, id: NodeId) {
    let state = &tree.node(id).state;
    let mover = state.to_move();
    let wins = |edge: &Edge| after(state, edge.action).outcome() == Some(Outcome::Win(mover));
    if let Some(choice) = tree.edges(id).iter().position(wins) {
        let (end, _) = tree.child(id, choice);
        // Its visit shows the move in the policy and in the principal variation.
        tree.edge_to(end).visits += 1;
        let result = if tree.node(end).state.to_move() == mover { 1 } else { -1 };
        record(tree, end, Proof::immediate(result));
    }
}
