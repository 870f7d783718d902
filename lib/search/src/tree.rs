//! The tree that both selection rules share: two arenas that are reused from move to move.

use std::ops::Range;

use spar_encoding::Answer;
use spar_games::{Action, Game};

pub(crate) type NodeId = u32;
pub(crate) const ROOT: NodeId = 0;

/// A move out of a node. Its values take the side of the player who makes the move.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub action: Action,
    /// Descents through this edge whose leaf is not answered yet.
    pub pending: u16,
    pub visits: u32,
    pub value_sum: f32,
    pub logit: f32,
    pub prior: f32,
    /// The root is nobody's child, so it stands for none.
    child: NodeId,
}

impl Edge {
    /// The mean value, once visited.
    #[inline]
    pub fn mean(&self) -> Option<f32> {
        (self.visits > 0).then(|| self.value_sum / self.visits as f32)
    }

    /// Visits, counting those under way.
    #[inline]
    pub fn started(&self) -> u32 {
        self.visits + u32::from(self.pending)
    }
}

#[derive(Debug)]
pub(crate) struct Node<G> {
    pub game: G,
    /// The network's value or the final result, for the player to move.
    pub value: f32,
    pub finished: bool,
    parent: NodeId,
    parent_edge: u32,
    /// Empty until the node is answered, and for ever if the game is finished.
    edges: Range<u32>,
}

#[derive(Debug)]
pub(crate) struct Tree<G> {
    nodes: Vec<Node<G>>,
    edges: Vec<Edge>,
}

impl<G: Game> Tree<G> {
    /// Room is set aside for this many nodes at most; a longer search grows the arenas as it goes.
    const RESERVED_NODES: usize = 1024;

    pub fn new() -> Self {
        Self { nodes: Vec::new(), edges: Vec::new() }
    }

    pub const fn bytes_for(nodes: usize, edges: usize) -> usize {
        nodes * size_of::<Node<G>>() + edges * size_of::<Edge>()
    }

    /// What its nodes and edges take. Spare capacity is left out, since it is never touched.
    pub fn bytes(&self) -> usize {
        Self::bytes_for(self.nodes.len(), self.edges.len())
    }

    pub fn reset(&mut self, root: G, simulations: u32) {
        let nodes = (simulations as usize + 1).min(Self::RESERVED_NODES);
        self.nodes.clear();
        self.edges.clear();
        self.nodes.reserve(nodes);
        // Pages that no search reaches are never touched, so the generous bound costs address space only.
        self.edges.reserve(nodes * G::GEOMETRY.actions().min(256));
        self.add(root, ROOT, 0);
    }

    /// Makes an answered position a few moves below the root the new root, keeping all that is known below it.
    pub fn reroot(&mut self, game: &G) -> bool {
        const REACH: u32 = 4;
        let Some(root) = self.nodes.first().and_then(|_| self.find(ROOT, game, REACH)) else { return false };
        if root != ROOT {
            self.keep_subtree(root);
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

    fn find(&self, id: NodeId, game: &G, reach: u32) -> Option<NodeId> {
        if self.node(id).game == *game && !self.edges(id).is_empty() {
            return Some(id);
        }
        let mut children = self.edges(id).iter().filter(|edge| edge.child != ROOT && reach > 0);
        children.find_map(|edge| self.find(edge.child, game, reach - 1))
    }

    /// A root move, and then the most visited reply each time.
    pub fn line(&self, first: Action) -> Vec<Action> {
        let reply = |edge: &&Edge| {
            let replies = (edge.child != ROOT).then(|| self.edges(edge.child))?;
            replies.iter().filter(|reply| reply.visits > 0).max_by_key(|reply| reply.visits)
        };
        std::iter::successors(self.edges(ROOT).iter().find(|edge| edge.action == first), reply)
            .map(|edge| edge.action)
            .collect()
    }

    fn add(&mut self, game: G, parent: NodeId, parent_edge: u32) -> NodeId {
        let result = game.outcome().map(|outcome| outcome.value_for(game.to_move()));
        let (value, finished) = (result.unwrap_or(0.0), result.is_some());
        self.nodes.push(Node { game, value, finished, parent, parent_edge, edges: 0..0 });
        (self.nodes.len() - 1) as NodeId
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> &Node<G> {
        &self.nodes[id as usize]
    }

    #[inline]
    pub fn edges(&self, id: NodeId) -> &[Edge] {
        let range = &self.node(id).edges;
        &self.edges[range.start as usize..range.end as usize]
    }

    /// The root's edges come first, because it is answered first.
    pub fn root_edges_mut(&mut self) -> &mut [Edge] {
        let count = self.edges(ROOT).len();
        &mut self.edges[..count]
    }

    /// The node behind the `choice`th edge of `id`, and whether it was made just now.
    #[inline]
    pub fn child(&mut self, id: NodeId, choice: usize) -> (NodeId, bool) {
        let index = self.node(id).edges.start + choice as u32;
        let Edge { action, child, .. } = self.edges[index as usize];
        if child != ROOT {
            return (child, false);
        }
        let mut game = self.node(id).game.clone();
        game.play(action);
        let child = self.add(game, id, index);
        self.edges[index as usize].child = child;
        (child, true)
    }

    /// Gives a leaf its value and its edges.
    #[inline]
    pub fn expand(&mut self, id: NodeId, answer: Answer<'_>, temperature: f32) {
        let start = self.edges.len();
        let node = &mut self.nodes[id as usize];
        let top = answer.logits.iter().copied().fold(f32::MIN, f32::max);
        self.edges.extend(node.game.legal_actions().zip(answer.logits).map(|(action, logit)| {
            let logit = (logit - top) / temperature;
            Edge { action, pending: 0, visits: 0, value_sum: 0.0, logit, prior: logit.exp(), child: ROOT }
        }));
        let edges = &mut self.edges[start..];
        assert_eq!(edges.len(), answer.logits.len(), "an answer has one logit for each legal action");
        let scale = edges.iter().map(|edge| edge.prior).sum::<f32>().recip();
        edges.iter_mut().for_each(|edge| edge.prior *= scale);
        node.value = answer.value;
        node.edges = start as u32..self.edges.len() as u32;
    }

    /// Visits each edge from a leaf up to the root, with the leaf's value for the player who takes that edge.
    #[inline]
    pub fn climb(&mut self, leaf: NodeId, mut visit: impl FnMut(&mut Edge, f32)) {
        let (value, side) = (self.node(leaf).value, self.node(leaf).game.to_move());
        let mut id = leaf;
        while id != ROOT {
            let (parent, edge) = (self.node(id).parent, self.node(id).parent_edge);
            // Turns need not alternate, so compare sides instead of negating at each level.
            let signed = if self.node(parent).game.to_move() == side { value } else { -value };
            visit(&mut self.edges[edge as usize], signed);
            id = parent;
        }
    }
}

/// The index of the first largest score.
#[inline]
pub(crate) fn best(scores: impl Iterator<Item = f32>) -> usize {
    let first_largest = |best: (usize, f32), next: (usize, f32)| if next.1 > best.1 { next } else { best };
    scores.enumerate().fold((0, f32::NEG_INFINITY), first_largest).0
}
