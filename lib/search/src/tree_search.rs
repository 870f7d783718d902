//! The loop of Monte Carlo tree search (selection, expansion and backup), compiled for each type of state.

use std::collections::VecDeque;

use rand::SeedableRng;
use spar_encoding::{Batch, NetworkOutput};
use spar_games::{Action, Position, Rules, definition::SizedState};

use crate::{
    Algorithm, Puct, Rng, RootMove, Search, SearchResult, Settings, Step,
    backup::Backup,
    gumbel::forced_playout,
    tree::{Edge, NodeId, ROOT, Tree},
    value::Value,
};

pub(crate) struct TreeSearch<S: SizedState, B: Backup<S>> {
    tree: Tree<S, B::Stats>,
    backup: B,
    settings: Settings,
    rng: Rng,
    /// Simulations begun, pending ones included.
    started: u32,
    pending: VecDeque<NodeId>,
    /// The new node at which a descent has paused, because its state was not ready.
    deferred: Option<NodeId>,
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
            allowed_at_root: Vec::new(),
            noise: Vec::with_capacity(actions),
            scratch: Vec::with_capacity(actions),
            policy: Vec::with_capacity(actions),
        }
    }

    #[inline]
    fn select(&mut self, id: NodeId) -> usize {
        let value = self.tree.node(id).value;
        let edges = self.tree.edges(id);
        match &self.settings.algorithm {
            Algorithm::Puct(puct) => puct.select(value, edges),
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
        self.started = visits.min(settings.simulations);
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
        self.backup.back_up(&mut self.tree, leaf, 1);
        if leaf == ROOT {
            if !self.allowed_at_root.is_empty() {
                self.tree.retain_root_edges(|action| self.allowed_at_root.contains(&action));
            }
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
        let choice = match &self.settings.algorithm {
            Algorithm::Gumbel(gumbel) => {
                gumbel.improved_policy(network_value, edges, &mut self.scratch);
                let most = edges.iter().map(Edge::started).max().unwrap_or(0);
                gumbel.select_root(network_value, edges, &self.noise, most)
            }
            Algorithm::Puct(puct) => {
                Puct::visit_policy(edges, &mut self.scratch);
                puct.choose(&mut self.rng, edges, &self.scratch)
            }
        };
        self.policy.clear();
        self.policy.extend(edges.iter().zip(&self.scratch).map(|(edge, &p)| (edge.action, p)));
        let (Value(value), returns) = self.backup.value_under_policy(&self.tree, &self.scratch);
        SearchResult { action: edges[choice].action, value, returns, policy: &self.policy }
    }

    fn root_moves(&self) -> Vec<RootMove> {
        let describe = |edge: &Edge| RootMove {
            action: edge.action,
            prior: edge.prior,
            visits: edge.visits,
            pending: edge.virtual_visits.into(),
            value: self.backup.root_q_value(&self.tree, edge).map(|q| q.0),
        };
        self.tree.edges(ROOT).iter().map(describe).collect()
    }
}
