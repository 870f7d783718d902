//! The search loop, monomorphised for each game behind one object-safe trait.

use std::collections::VecDeque;

use rand::SeedableRng;
use spar_encoding::{Answer, Batch};
use spar_games::{Action, Game, Position};

use crate::{
    Gumbel, Puct, Rng,
    tree::{Edge, NodeId, ROOT, Tree},
};

/// How moves are selected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    /// Best with few simulations.
    Gumbel(Gumbel),
    /// Best with many, and can be stopped at any time.
    Puct(Puct),
}

/// The settings of one search.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// Descents from the root, after its own evaluation. With 0 the network alone chooses.
    pub simulations: u32,
    /// How each descent picks its way.
    pub algorithm: Algorithm,
}

/// What [`Search::next_leaf`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// It appended a position to the batch, which needs an answer.
    Leaf,
    /// It has no leaf yet. Answer those that are pending, if any, and call again.
    Waiting,
    /// All simulations are complete.
    Done,
}

/// What a search found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conclusion<'a> {
    /// The move to play.
    pub action: Action,
    /// The expected result in -1..=1 for the player to move, under `policy`.
    pub value: f32,
    /// The training target: every legal action, ascending, with its probability.
    pub policy: &'a [(Action, f32)],
}

/// The state of one move at the root.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RootMove {
    /// The move.
    pub action: Action,
    /// The network's probability for it, with any Dirichlet noise mixed in.
    pub prior: f32,
    /// Completed simulations through it.
    pub visits: u32,
    /// Simulations through it that wait for an answer.
    pub pending: u32,
    /// Its mean value for the player to move, once visited.
    pub value: Option<f32>,
}

/// A reusable search for one game. Once warm it allocates nothing, up to about a thousand simulations.
pub trait Search: Send {
    /// Begins a search, dropping the one before.
    ///
    /// # Panics
    /// If the position is finished or belongs to another game.
    fn start(&mut self, position: &Position, settings: Settings, seed: u64);

    /// Like [`start`](Self::start), but a PUCT search keeps what the one before it, with the same model and
    /// algorithm, has found below this position. Those visits count towards the simulations.
    fn resume(&mut self, position: &Position, settings: Settings, seed: u64);

    /// Descends to the next position that needs the network. Several may be pending at once.
    fn next_leaf(&mut self, batch: &mut Batch) -> Step;

    /// Takes the answer for the oldest pending leaf.
    ///
    /// # Panics
    /// If no leaf is pending.
    fn answer(&mut self, answer: Answer<'_>);

    /// The result so far. The root must have been answered.
    fn conclude(&mut self) -> Conclusion<'_>;

    /// The root's moves, ascending.
    fn root_moves(&self) -> Vec<RootMove>;

    /// A root move, and the most visited line after it.
    fn principal_variation(&self, first: Action) -> Vec<Action>;

    /// The memory that the tree takes now.
    fn tree_bytes(&self) -> usize;
}

pub(crate) struct TreeSearch<G> {
    tree: Tree<G>,
    settings: Settings,
    rng: Rng,
    /// Simulations begun, pending ones included.
    started: u32,
    pending: VecDeque<NodeId>,
    /// One draw for each root move, made once a search.
    noise: Vec<f32>,
    scratch: Vec<f32>,
    policy: Vec<(Action, f32)>,
}

impl<G: Game> TreeSearch<G> {
    /// Keeps the count on an edge within its 16 bits.
    const MAX_PENDING: usize = 4096;
    /// Near a game's end no descent needs the network, and the caller must still get to look at its clock.
    const MAX_DESCENTS: u32 = 256;

    pub fn new() -> Self {
        let actions = G::GEOMETRY.actions();
        Self {
            tree: Tree::new(),
            settings: Settings { simulations: 0, algorithm: Algorithm::Puct(Puct::default()) },
            rng: Rng::seed_from_u64(0),
            started: 0,
            pending: VecDeque::with_capacity(1),
            noise: Vec::with_capacity(actions),
            scratch: Vec::with_capacity(actions),
            policy: Vec::with_capacity(actions),
        }
    }

    #[inline]
    fn select(&mut self, id: NodeId) -> usize {
        let (value, edges) = (self.tree.node(id).value, self.tree.edges(id));
        match &self.settings.algorithm {
            Algorithm::Puct(puct) => puct.select(value, edges),
            Algorithm::Gumbel(gumbel) if id == ROOT => {
                let visits = gumbel.scheduled_visits(edges.len(), self.settings.simulations, self.started);
                gumbel.select_root(value, edges, &self.noise, visits)
            }
            Algorithm::Gumbel(gumbel) => gumbel.select(value, edges, &mut self.scratch),
        }
    }

    /// Walks to a new or a finished node. None if it runs into a leaf that is already pending.
    #[inline]
    fn descend(&mut self) -> Option<NodeId> {
        let mut id = ROOT;
        loop {
            let choice = self.select(id);
            let (child, new) = self.tree.child(id, choice);
            if new || self.tree.node(child).finished {
                return Some(child);
            }
            if self.tree.edges(child).is_empty() {
                return None;
            }
            id = child;
        }
    }

    fn ask(&mut self, leaf: NodeId, batch: &mut Batch) -> Step {
        self.tree.climb(leaf, |edge, _| edge.pending += 1);
        spar_games::encode(&self.tree.node(leaf).game, batch);
        self.pending.push_back(leaf);
        Step::Leaf
    }
}

fn count_visit(edge: &mut Edge, value: f32) {
    edge.visits += 1;
    edge.value_sum += value;
}

impl<G: Game> Search for TreeSearch<G> {
    fn start(&mut self, position: &Position, settings: Settings, seed: u64) {
        let game = position.downcast::<G>().expect("a search is given positions of its own game");
        assert!(game.outcome().is_none(), "a finished game cannot be searched");
        self.tree.reset(game.clone(), settings.simulations);
        self.pending.clear();
        (self.settings, self.rng, self.started) = (settings, Rng::seed_from_u64(seed), 0);
    }

    fn resume(&mut self, position: &Position, settings: Settings, seed: u64) {
        // Noise and sequential halving belong to one root, so only a plain PUCT tree carries over.
        let is_plain = matches!(settings.algorithm, Algorithm::Puct(puct) if puct.noise_share == 0.0);
        let can_keep = is_plain && settings.algorithm == self.settings.algorithm && self.pending.is_empty();
        if !(can_keep && position.downcast().is_some_and(|game| self.tree.reroot(game))) {
            return self.start(position, settings, seed);
        }
        let visits = self.tree.edges(ROOT).iter().map(|edge| edge.visits).sum::<u32>();
        (self.settings, self.rng, self.started) =
            (settings, Rng::seed_from_u64(seed), visits.min(settings.simulations));
    }

    fn principal_variation(&self, first: Action) -> Vec<Action> {
        self.tree.line(first)
    }

    fn tree_bytes(&self) -> usize {
        self.tree.bytes()
    }

    fn next_leaf(&mut self, batch: &mut Batch) -> Step {
        if self.tree.edges(ROOT).is_empty() {
            return if self.pending.is_empty() { self.ask(ROOT, batch) } else { Step::Waiting };
        }
        for _ in 0..Self::MAX_DESCENTS.min(self.settings.simulations - self.started) {
            if self.pending.len() >= Self::MAX_PENDING {
                break;
            }
            let Some(leaf) = self.descend() else { break };
            self.started += 1;
            if !self.tree.node(leaf).finished {
                return self.ask(leaf, batch);
            }
            self.tree.climb(leaf, count_visit);
        }
        if self.pending.is_empty() && self.started == self.settings.simulations {
            Step::Done
        } else {
            Step::Waiting
        }
    }

    fn answer(&mut self, answer: Answer<'_>) {
        let leaf = self.pending.pop_front().expect("an answer follows a leaf");
        let temperature =
            if let Algorithm::Puct(puct) = self.settings.algorithm { puct.prior_temperature } else { 1.0 };
        self.tree.expand(leaf, answer, temperature);
        self.tree.climb(leaf, |edge, value| {
            edge.pending -= 1;
            count_visit(edge, value);
        });
        if leaf == ROOT {
            let edges = self.tree.root_edges_mut();
            match &self.settings.algorithm {
                Algorithm::Gumbel(gumbel) => gumbel.draw_noise(&mut self.rng, edges.len(), &mut self.noise),
                Algorithm::Puct(puct) => puct.add_noise(&mut self.rng, edges, &mut self.noise),
            }
        }
    }

    fn conclude(&mut self) -> Conclusion<'_> {
        let (prior_value, edges) = (self.tree.node(ROOT).value, self.tree.edges(ROOT));
        let choice = match &self.settings.algorithm {
            Algorithm::Gumbel(gumbel) => {
                gumbel.improved_policy(prior_value, edges, &mut self.scratch);
                let most = edges.iter().map(Edge::started).max().unwrap_or(0);
                gumbel.select_root(prior_value, edges, &self.noise, most)
            }
            Algorithm::Puct(puct) => {
                Puct::visit_policy(edges, &mut self.scratch);
                puct.choose(&mut self.rng, edges, &self.scratch)
            }
        };
        self.policy.clear();
        self.policy.extend(edges.iter().zip(&self.scratch).map(|(edge, &p)| (edge.action, p)));
        // Halving visits poor moves as often as good ones, so a mean over visits would understate the value.
        let visited = edges.iter().zip(&self.scratch).filter_map(|(edge, &p)| Some((p, p * edge.mean()?)));
        let (mass, sum) = visited.fold((0.0, 0.0), |(mass, sum), (p, share)| (mass + p, sum + share));
        let value = sum + (1.0 - mass) * prior_value;
        Conclusion { action: edges[choice].action, value, policy: &self.policy }
    }

    fn root_moves(&self) -> Vec<RootMove> {
        let describe = |edge: &Edge| RootMove {
            action: edge.action,
            prior: edge.prior,
            visits: edge.visits,
            pending: edge.pending.into(),
            value: edge.mean(),
        };
        self.tree.edges(ROOT).iter().map(describe).collect()
    }
}
