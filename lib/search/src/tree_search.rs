//! The loop of Monte Carlo tree search (selection, expansion and backup), compiled for each type of state.

use std::{any::Any, collections::VecDeque};

use rand::SeedableRng;
use spar_encoding::{Batch, NetworkOutput};
use spar_games::{Action, Position, Rules, definition::SizedState};

use crate::{
    Algorithm, Proving, Puct, Rng, RootMove, Search, SearchResult, Settings, Step,
    backup::Backup,
    gumbel::forced_playout,
    proof::{self, Proof},
    tree::{Edge, NodeId, ROOT, Tree},
    value::Value,
};

pub(crate) struct TreeSearch<S: SizedState, B: Backup<S>> {
    tree: Tree<S, B::Stats>,
    backup: B,
    settings: Settings,
    proving: Proving,
    rng: Rng,
    /// Simulations begun, pending ones included.
    started: u32,
    pending: VecDeque<NodeId>,
    /// The new node at which a descent has paused, because its state was not ready.
    deferred: Option<NodeId>,
    /// The last leaf that was answered, until the solver has been offered the nodes above it.
    last_leaf: NodeId,
    /// The only moves that the root may have. Empty allows all.
    allowed_at_root: Vec<Action>,
    /// One draw for each root move, made once a search.
    noise: Vec<f32>,
    scratch: Vec<f32>,
    policy: Vec<(Action, f32)>,
}

impl<S: SizedState, B: Backup<S>> TreeSearch<S, B> {
    /// A tree to keep is looked for this many moves below the last root.
    const MAX_REUSE_DEPTH: u32 = if B::EXPANDS_IN_ORDER { 4 } else { 0 };
    /// Keeps the virtual loss of an edge within its 16 bits.
    const MAX_PENDING: usize = 4096;
    /// Near a game's end no descent needs the network, and the caller must still get to look at its clock.
    const MAX_DESCENTS: u32 = 256;

    pub fn new(rules: &Rules) -> Self {
        let actions = rules.geometry.actions();
        Self {
            tree: Tree::new(rules.geometry),
            backup: B::new(rules),
            settings: Settings { simulations: 0, algorithm: Algorithm::Puct(Puct::default()) },
            rng: Rng::seed_from_u64(0),
            started: 0,
            pending: VecDeque::with_capacity(1),
            deferred: None,
            proving: Proving::Off,
            last_leaf: ROOT,
            allowed_at_root: Vec::new(),
            noise: Vec::with_capacity(actions),
            scratch: Vec::with_capacity(actions),
            policy: Vec::with_capacity(actions),
        }
    }

    #[inline]
    fn proves(&self) -> bool {
        B::CAN_PROVE && self.proving != Proving::Off
    }

    /// The index and the proof of the root's best move, if the root is proven.
    fn proven_move(&self) -> Option<(usize, Proof)> {
        self.proves().then(|| proof::best_edge(&self.tree, ROOT))?
    }

    #[inline]
    fn select(&mut self, id: NodeId) -> usize {
        let value = self.tree.node(id).value;
        let edges = self.tree.edges(id);
        match &self.settings.algorithm {
            Algorithm::Puct(puct) => {
                puct.select(value, edges, |edge| B::CAN_PROVE && is_lost(&self.tree, id, edge))
            }
            Algorithm::Gumbel(gumbel) if id == ROOT => {
                let visits =
                    gumbel.sequential_halving_visits(edges.len(), self.settings.simulations, self.started);
                gumbel.select_root(value, edges, &self.noise, visits)
            }
            Algorithm::Gumbel(gumbel) => {
                let forced = if B::FORCES_PLAYOUTS { forced_playout(edges) } else { None };
                forced.unwrap_or_else(|| gumbel.select(value, edges, &mut self.scratch))
            }
        }
    }

    /// Selection: walks to a terminal node, or to a new one for the network. None if it runs into a leaf that is already pending,
    /// or if it pauses at a new node whose state is not ready.
    #[inline]
    fn descend(&mut self) -> Option<NodeId> {
        let mut id = ROOT;
        if let Some(deferred) = self.deferred.take() {
            if self.backup.enter(&mut self.tree, deferred) {
                return Some(deferred);
            }
            id = deferred;
        }
        loop {
            let choice = self.backup.fixed_choice(&mut self.tree, id).unwrap_or_else(|| self.select(id));
            let (child, is_new) = self.tree.child(id, choice);
            if is_new && !self.tree.node(child).state.is_ready() {
                self.deferred = Some(child);
                return None;
            }
            let is_leaf = if is_new {
                self.backup.enter(&mut self.tree, child)
            } else {
                self.tree.node(child).is_terminal
            };
            if is_leaf {
                return Some(child);
            }
            if self.tree.node(child).is_pending {
                return None;
            }
            id = child;
        }
    }

    /// Appends a leaf to the batch, and puts a virtual loss on the path to it.
    fn request_evaluation(&mut self, leaf: NodeId, batch: &mut Batch) -> Step {
        self.tree.node_mut(leaf).is_pending = true;
        self.tree.walk_to_root(leaf, |_, edge| edge.virtual_visits += 1);
        spar_games::encode(&self.tree.node(leaf).state, batch);
        self.pending.push_back(leaf);
        Step::Leaf
    }
}

impl<S: SizedState, B: Backup<S>> Search for TreeSearch<S, B> {
    fn start(&mut self, position: &Position, settings: Settings, seed: u64) {
        let state = position.downcast::<S>().expect("a search is given positions of its own game");
        assert!(state.turn().seat().is_some(), "only a position with a seat to move can be searched");
        self.tree.reset(state.clone(), settings.simulations);
        self.pending.clear();
        self.deferred = None;
        self.last_leaf = ROOT;
        self.allowed_at_root.clear();
        self.settings = settings;
        self.rng = Rng::seed_from_u64(seed);
        self.started = 0;
        self.backup.start(&mut self.tree, &mut self.rng);
    }

    fn resume(&mut self, position: &Position, settings: Settings, seed: u64) {
        // Noise and sequential halving belong to one root, so only a plain PUCT tree carries over.
        let is_plain = matches!(settings.algorithm, Algorithm::Puct(puct) if puct.noise_share == 0.0);
        let is_at_rest = self.pending.is_empty() && self.deferred.is_none();
        let can_keep = is_plain && settings.algorithm == self.settings.algorithm && is_at_rest;
        let is_kept = match position.downcast() {
            Some(state) if can_keep => self.tree.reroot(state, Self::MAX_REUSE_DEPTH),
            _ => false,
        };
        if !is_kept {
            self.start(position, settings, seed);
            return;
        }
        let visits = self.tree.edges(ROOT).iter().map(|edge| edge.visits).sum::<u32>();
        self.settings = settings;
        self.rng = Rng::seed_from_u64(seed);
        self.last_leaf = ROOT;
        self.started = visits.min(settings.simulations);
    }

    fn set_proving(&mut self, proving: Proving) {
        self.proving = proving;
    }

    fn solve_visited(&mut self, solve: &mut dyn FnMut(&Position, u32) -> Option<i32>) {
        let mut id = std::mem::replace(&mut self.last_leaf, ROOT);
        while self.proves() && id != ROOT {
            let visits = self.tree.edge_to(id).visits;
            let node = self.tree.node_mut(id);
            let parent = node.parent;
            let doublings = (u32::BITS - visits.leading_zeros()) as u8;
            if !node.is_terminal && doublings > node.solver_offers {
                node.solver_offers = doublings;
                if let Some(result) = solve(&as_position(&node.state), visits) {
                    proof::record(&mut self.tree, id, Proof::immediate(result.signum() as i8));
                }
            }
            id = parent;
        }
    }

    fn best_action(&self) -> Option<Action> {
        let Algorithm::Puct(puct) = self.settings.algorithm else { return None };
        let edges = self.tree.edges(ROOT);
        let best = match self.proven_move() {
            Some((best, _)) => best,
            None => puct.best_move(edges, |edge| is_lost(&self.tree, ROOT, edge)),
        };
        edges.get(best).map(|edge| edge.action)
    }

    fn proven_result(&self) -> Option<i32> {
        self.proven_move().map(|(_, proof)| proof.result.into())
    }

    fn restrict_root(&mut self, actions: &[Action]) {
        self.allowed_at_root = actions.to_vec();
    }

    fn principal_variation(&self, first: Action) -> Vec<Action> {
        self.tree.principal_variation(first)
    }

    fn tree_bytes(&self) -> usize {
        self.tree.bytes()
    }

    fn next_leaf(&mut self, batch: &mut Batch) -> Step {
        if self.tree.edges(ROOT).is_empty() {
            return if self.pending.is_empty() {
                self.request_evaluation(ROOT, batch)
            } else {
                Step::Waiting
            };
        }
        for _ in 0..Self::MAX_DESCENTS.min(self.settings.simulations - self.started) {
            if self.pending.len() >= Self::MAX_PENDING {
                break;
            }
            let Some(leaf) = self.descend() else { break };
            self.started += 1;
            if !self.tree.node(leaf).is_terminal {
                return self.request_evaluation(leaf, batch);
            }
            self.backup.back_up(&mut self.tree, leaf, 0);
            if self.proves() && self.tree.node(leaf).proof.is_none() {
                let Value(result) = self.tree.node(leaf).value;
                proof::record(&mut self.tree, leaf, Proof::immediate(result as i8));
            }
        }
        if self.deferred.is_some() {
            Step::Deferred
        } else if self.pending.is_empty() && self.started == self.settings.simulations {
            Step::Done
        } else {
            Step::Waiting
        }
    }

    fn answer(&mut self, output: NetworkOutput<'_>) {
        let leaf = self.pending.pop_front().expect("an answer follows a leaf");
        let temperature = match self.settings.algorithm {
            Algorithm::Gumbel(gumbel) => gumbel.prior_temperature,
            Algorithm::Puct(puct) => puct.prior_temperature,
        };
        self.tree.node_mut(leaf).is_pending = false;
        self.backup.evaluate(&mut self.tree, leaf, output, temperature);
        if leaf == ROOT && !self.allowed_at_root.is_empty() {
            self.tree.retain_root_edges(|action| self.allowed_at_root.contains(&action));
        }
        // Without simulations, the network alone is to choose.
        if B::CAN_PROVE && self.proving == Proving::WithLookahead && self.settings.simulations > 0 {
            proof::look_ahead(&mut self.tree, leaf);
        }
        self.backup.back_up(&mut self.tree, leaf, 1);
        self.last_leaf = leaf;
        if leaf == ROOT {
            let edges = self.tree.root_edges_mut();
            match &self.settings.algorithm {
                Algorithm::Gumbel(gumbel) => gumbel.draw_noise(&mut self.rng, edges.len(), &mut self.noise),
                Algorithm::Puct(puct) => puct.add_noise(&mut self.rng, edges, &mut self.noise),
            }
        }
    }

    fn conclude(&mut self) -> SearchResult<'_> {
        let network_value = self.tree.node(ROOT).value;
        let edges = self.tree.edges(ROOT);
        let mut choice = match &self.settings.algorithm {
            Algorithm::Gumbel(gumbel) => {
                gumbel.improved_policy(network_value, edges, &mut self.scratch);
                let most = edges.iter().map(Edge::started).max().unwrap_or(0);
                gumbel.select_root(network_value, edges, &self.noise, most)
            }
            Algorithm::Puct(puct) => {
                Puct::visit_policy(edges, &mut self.scratch);
                puct.choose(&mut self.rng, edges, &self.scratch, |edge| is_lost(&self.tree, ROOT, edge))
            }
        };
        let proven = self.proven_move();
        if let Some((best, proof)) = proven {
            choice = best;
            if !proof.is_loss() {
                self.scratch.fill(0.0);
                self.scratch[best] = 1.0;
            }
        }
        self.policy.clear();
        self.policy.extend(edges.iter().zip(&self.scratch).map(|(edge, &p)| (edge.action, p)));
        let (Value(value), returns) = match proven {
            Some((_, proof)) => (proof.value(), proof.value().returns(self.tree.node(ROOT).state.to_move())),
            None => self.backup.value_under_policy(&self.tree, &self.scratch),
        };
        let surprise = divergence_from_prior(&self.scratch, edges);
        SearchResult { action: edges[choice].action, value, returns, surprise, policy: &self.policy }
    }

    fn root_moves(&self) -> Vec<RootMove> {
        let describe = |edge: &Edge| RootMove {
            action: edge.action,
            prior: edge.prior,
            visits: edge.visits,
            pending: edge.virtual_visits.into(),
            value: match proof::of_edge(&self.tree, ROOT, edge) {
                Some(proof) => Some(proof.value().0),
                None => self.backup.root_q_value(&self.tree, edge).map(|q| q.0),
            },
        };
        self.tree.edges(ROOT).iter().map(describe).collect()
    }
}

/// The Kullback-Leibler divergence Σ π(a) ln(π(a) / P(a)), leaving out the moves that add next to nothing.
fn divergence_from_prior(policy: &[f32], edges: &[Edge]) -> f32 {
    let likely = policy.iter().zip(edges).filter(|&(&probability, _)| probability > 0.01);
    let terms = likely.map(|(probability, edge)| probability * (probability / edge.prior.max(1e-9)).ln());
    terms.sum::<f32>().max(0.0)
}

/// A state that is a position already is not boxed again, which would hide its type from the solver.
fn as_position<S: SizedState>(state: &S) -> Position {
    let any: &dyn Any = state;
    any.downcast_ref::<Position>().cloned().unwrap_or_else(|| Position::new(state.clone()))
}

/// Whether a move out of a node is proven to lose.
#[inline]
fn is_lost<S: SizedState, T: Default>(tree: &Tree<S, T>, id: NodeId, edge: &Edge) -> bool {
    // Its value rules out most moves, without a look at the node that it leads to.
    let has_only_losses = edge.value_sum <= -(edge.visits as f32);
    has_only_losses && proof::of_edge(tree, id, edge).is_some_and(Proof::is_loss)
}
