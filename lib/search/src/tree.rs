//! The tree that both selection rules share: two arenas that are reused from move to move.

use std::ops::Range;

use spar_games::{Action, Geometry, after, definition::SizedState};

use crate::{
    proof::{self, Proof},
    value::Value,
};

pub(crate) type NodeId = u32;
pub(crate) const ROOT: NodeId = 0;

/// A move out of a node. Its values take the side of the player who makes the move.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub action: Action,
    /// The virtual loss: simulations through this edge whose leaf still waits for the network.
    pub virtual_visits: u16,
    /// N(s, a): completed simulations through this edge.
    pub visits: u32,
    /// W(s, a): the sum of their values.
    pub value_sum: f32,
    /// The network's logit, less the node's largest, over the prior's temperature.
    pub logit: f32,
    /// P(s, a): the softmax of the logits, or the probability of chance's outcome.
    pub prior: f32,
    /// The root is nobody's child, so [`ROOT`] stands for none.
    pub child: NodeId,
}

impl Edge {
    #[inline]
    fn new(action: Action, logit: f32, prior: f32) -> Self {
        Self { action, virtual_visits: 0, visits: 0, value_sum: 0.0, logit, prior, child: ROOT }
    }

    /// Q(s, a) = W(s, a) / N(s, a), once visited.
    #[inline]
    pub fn q_value(&self) -> Option<Value> {
        (self.visits > 0).then(|| Value(self.value_sum / self.visits as f32))
    }

    /// Visits, counting the virtual ones.
    #[inline]
    pub fn started(&self) -> u32 {
        self.visits + u32::from(self.virtual_visits)
    }

    /// Counts a completed simulation.
    #[inline]
    pub fn add_visit(&mut self, value: Value) {
        self.visits += 1;
        self.value_sum += value.0;
    }
}

#[derive(Debug)]
pub(crate) struct Node<S, Stats> {
    pub state: S,
    /// What the rule of backup keeps.
    pub stats: Stats,
    /// The network's value, or the final or proven result.
    pub value: Value,
    /// Whether a descent ends here, because the game is over or the result is proven.
    pub is_terminal: bool,
    /// Not kept for the root, whose edges show whether it is proven.
    pub proof: Option<Proof>,
    /// The number of binary digits that its visits had when a solver was last offered it.
    pub solver_offers: u8,
    /// Whether it waits for the network.
    pub is_pending: bool,
    pub parent: NodeId,
    parent_edge: u32,
    /// Empty until the node is expanded, and for ever if the game is finished.
    edges: Range<u32>,
}

#[derive(Debug)]
pub(crate) struct Tree<S, Stats> {
    nodes: Vec<Node<S, Stats>>,
    edges: Vec<Edge>,
    /// Room is set aside for this many edges a node.
    reserved_edges: usize,
}

impl<S: SizedState, Stats: Default> Tree<S, Stats> {
    /// Room is set aside for this many nodes at most; a longer search grows the arenas as it goes.
    const RESERVED_NODES: usize = 1024;

    pub fn new(geometry: Geometry) -> Self {
        Self { nodes: Vec::new(), edges: Vec::new(), reserved_edges: geometry.actions().min(256) }
    }

    pub const fn bytes_for(nodes: usize, edges: usize) -> usize {
        nodes * size_of::<Node<S, Stats>>() + edges * size_of::<Edge>()
    }

    /// What its nodes and edges take. Spare capacity is left out, since it is never touched.
    pub fn bytes(&self) -> usize {
        Self::bytes_for(self.nodes.len(), self.edges.len())
    }

    pub fn reset(&mut self, root: S, simulations: u32) {
        let nodes = (simulations as usize + 1).min(Self::RESERVED_NODES);
        self.nodes.clear();
        self.edges.clear();
        self.nodes.reserve(nodes);
        // Pages that no search reaches are never touched, so the generous bound costs address space only.
        self.edges.reserve(nodes * self.reserved_edges);
        self.add(root, ROOT, 0);
    }

    /// Makes an expanded node at most `max_depth` moves below the root the new root, keeping all that is known below it.
    pub fn reroot(&mut self, state: &S, max_depth: u32) -> bool {
        if self.nodes.is_empty() {
            return false;
        }
        let Some(root) = self.find(ROOT, state, max_depth) else { return false };
        if root != ROOT {
            self.keep_subtree(root);
            self.node_mut(ROOT).proof = None;
        }
        true
    }

    /// Moves a subtree to the front of both arenas and drops the rest. A copy would double the tree's memory.
    ///
    /// Nothing is overwritten before it has moved, because children follow their parents, and edges lie in the order of
    /// their nodes.
    fn keep_subtree(&mut self, root: NodeId) {
        let mut is_kept = vec![false; self.nodes.len()];
        is_kept[root as usize] = true;
        let mut kept_nodes: NodeId = 0;
        let mut kept_edges: u32 = 0;
        for old_id in root as usize..self.nodes.len() {
            if !is_kept[old_id] {
                continue;
            }
            let id = kept_nodes;
            kept_nodes += 1;
            self.nodes.swap(id as usize, old_id);
            if id != ROOT {
                let parent_edge = self.node(id).parent_edge;
                self.edges[parent_edge as usize].child = id;
            }
            let first_edge = kept_edges;
            for old_index in self.node(id).edges.clone() {
                let edge = self.edges[old_index as usize];
                if edge.child != ROOT {
                    is_kept[edge.child as usize] = true;
                    let child = &mut self.nodes[edge.child as usize];
                    child.parent = id;
                    child.parent_edge = kept_edges;
                }
                self.edges[kept_edges as usize] = edge;
                kept_edges += 1;
            }
            self.nodes[id as usize].edges = first_edge..kept_edges;
        }
        self.nodes.truncate(kept_nodes as usize);
        self.edges.truncate(kept_edges as usize);
    }

    fn find(&self, id: NodeId, state: &S, depth: u32) -> Option<NodeId> {
        if self.node(id).state == *state && !self.edges(id).is_empty() {
            return Some(id);
        }
        let mut children = self.edges(id).iter().filter(|edge| edge.child != ROOT && depth > 0);
        children.find_map(|edge| self.find(edge.child, state, depth - 1))
    }

    /// A root move, and then each time the reply that is proven best, or else the most visited.
    pub fn principal_variation(&self, first: Action) -> Vec<Action> {
        let reply = |edge: &&Edge| {
            let replies = (edge.child != ROOT).then(|| self.edges(edge.child))?;
            if let Some((best, _)) = proof::best_edge(self, edge.child) {
                return Some(&replies[best]);
            }
            replies.iter().filter(|reply| reply.visits > 0).max_by_key(|reply| reply.visits)
        };
        std::iter::successors(self.edges(ROOT).iter().find(|edge| edge.action == first), reply)
            .map(|edge| edge.action)
            .collect()
    }

    fn add(&mut self, state: S, parent: NodeId, parent_edge: u32) -> NodeId {
        self.nodes.push(Node {
            state,
            stats: Stats::default(),
            value: Value(0.0),
            is_terminal: false,
            proof: None,
            solver_offers: 0,
            is_pending: false,
            parent,
            parent_edge,
            edges: 0..0,
        });
        (self.nodes.len() - 1) as NodeId
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> &Node<S, Stats> {
        &self.nodes[id as usize]
    }

    #[inline]
    pub fn node_mut(&mut self, id: NodeId) -> &mut Node<S, Stats> {
        &mut self.nodes[id as usize]
    }

    /// The parent of a node other than the root, and the action that leads from it.
    #[inline]
    pub fn origin(&self, id: NodeId) -> (&Node<S, Stats>, Action) {
        let node = self.node(id);
        (self.node(node.parent), self.edges[node.parent_edge as usize].action)
    }

    /// The edge that leads to a node other than the root.
    #[inline]
    pub fn edge_to(&mut self, id: NodeId) -> &mut Edge {
        let index = self.node(id).parent_edge;
        &mut self.edges[index as usize]
    }

    #[inline]
    pub fn edges(&self, id: NodeId) -> &[Edge] {
        let range = &self.node(id).edges;
        &self.edges[range.start as usize..range.end as usize]
    }

    /// The root's edges come first, because it is expanded first.
    pub fn root_edges_mut(&mut self) -> &mut [Edge] {
        let count = self.edges(ROOT).len();
        &mut self.edges[..count]
    }

    /// Drops the edges of the root that fail a test, unless all do. It must be the only node that has any.
    pub fn retain_root_edges(&mut self, is_kept: impl Fn(Action) -> bool) {
        if !self.edges.iter().any(|edge| is_kept(edge.action)) {
            return;
        }
        self.edges.retain(|edge| is_kept(edge.action));
        let total: f32 = self.edges.iter().map(|edge| edge.prior).sum();
        for edge in &mut self.edges {
            edge.prior /= total.max(f32::MIN_POSITIVE);
        }
        self.nodes[ROOT as usize].edges = 0..self.edges.len() as u32;
    }

    /// The node behind the `choice`th edge of `id`, and whether it was made just now.
    #[inline]
    pub fn child(&mut self, id: NodeId, choice: usize) -> (NodeId, bool) {
        let index = self.node(id).edges.start + choice as u32;
        let Edge { action, child, .. } = self.edges[index as usize];
        if child != ROOT {
            return (child, false);
        }
        let state = after(&self.node(id).state, action);
        let child = self.add(state, id, index);
        self.edges[index as usize].child = child;
        (child, true)
    }

    /// Expansion: gives a leaf an edge for each candidate action, with the prior `softmax(logits / temperature)`.
    #[inline]
    pub fn expand(&mut self, id: NodeId, logits: &[f32], temperature: f32) {
        let start = self.edges.len();
        let node = &mut self.nodes[id as usize];
        let top = logits.iter().copied().fold(f32::MIN, f32::max);
        self.edges.extend(node.state.candidate_actions().zip(logits).map(|(action, logit)| {
            let logit = (logit - top) / temperature;
            Edge::new(action, logit, logit.exp())
        }));
        let edges = &mut self.edges[start..];
        assert_eq!(edges.len(), logits.len(), "a network's output has one logit for each legal action");
        let scale = edges.iter().map(|edge| edge.prior).sum::<f32>().recip();
        for edge in edges {
            edge.prior *= scale;
        }
        node.edges = start as u32..self.edges.len() as u32;
    }

    /// Gives a chance node an edge for each outcome.
    pub fn expand_chance(&mut self, id: NodeId) {
        let start = self.edges.len();
        let node = &mut self.nodes[id as usize];
        let outcomes = node.state.chance_outcomes();
        self.edges
            .extend(outcomes.iter().map(|&(outcome, probability)| Edge::new(outcome, 0.0, probability)));
        node.edges = start as u32..self.edges.len() as u32;
    }

    /// Calls `update` on each edge from a leaf up to the root, with the node that the edge leaves.
    #[inline]
    pub fn walk_to_root(&mut self, leaf: NodeId, mut update: impl FnMut(&Node<S, Stats>, &mut Edge)) {
        let mut id = leaf;
        while id != ROOT {
            let Node { parent, parent_edge, .. } = *self.node(id);
            update(&self.nodes[parent as usize], &mut self.edges[parent_edge as usize]);
            id = parent;
        }
    }

    /// Calls `update` on each visited edge of a node, with the child that it leads to.
    #[inline]
    pub fn update_visited_edges(&mut self, id: NodeId, mut update: impl FnMut(&mut Edge, &Node<S, Stats>)) {
        let range = self.node(id).edges.clone();
        for edge in &mut self.edges[range.start as usize..range.end as usize] {
            if edge.visits > 0 {
                update(edge, &self.nodes[edge.child as usize]);
            }
        }
    }
}
