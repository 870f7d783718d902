//! `rave:N`: Monte Carlo tree search with rapid action value estimation (Gelly and Silver, "Monte-Carlo tree search and
//! rapid action value estimation in computer Go", 2011).
//!
//! Besides its own mean return Q, each move keeps the all-moves-as-first (AMAF) mean: that of every playout in which its
//! seat was the first to play it, at any later time. The search is greedy on a blend that trusts AMAF while visits are few:
//!
//! ```text
//! (1 - β) Q + β AMAF        β = m / (m + n + m n / EQUIVALENCE), for n visits and m playouts in AMAF
//! ```

use rand::seq::SliceRandom;
use spar_games::{
    Action, Returns, Rules, Turn,
    definition::{SizedState, draw_outcome, random_action},
};

use super::Interrupt;
use crate::{Rng, argmax::argmax};

/// The visits at which a move's own mean and a well-sampled AMAF mean count equally.
const EQUIVALENCE: f32 = 1000.0;
/// A move's AMAF mean starts as this many playouts with the root's mean return, so that one lucky playout does not decide.
const PRIOR_PLAYOUTS: f32 = 5.0;
/// How often the interrupt is asked, in playouts.
const INTERRUPT_PERIOD: u32 = 64;

#[derive(Clone, Copy, Default)]
struct Mean {
    count: f32,
    sum: f32,
}

impl Mean {
    fn add(&mut self, value: f32) {
        self.count += 1.0;
        self.sum += value;
    }
}

struct Edge {
    action: Action,
    own: Mean,
    amaf: Mean,
}

impl Edge {
    /// `prior` is the return to expect of a move about which nothing is known.
    fn blended_value(&self, prior: f32) -> f32 {
        let playouts = self.amaf.count + PRIOR_PLAYOUTS;
        let amaf = (self.amaf.sum + PRIOR_PLAYOUTS * prior) / playouts;
        let visits = self.own.count;
        let beta = playouts / (playouts + visits + playouts * visits / EQUIVALENCE);
        (1.0 - beta) * self.own.sum / visits.max(1.0) + beta * amaf
    }
}

#[derive(Default)]
struct Node {
    /// Empty on chance's turn, and until a playout has passed through.
    edges: Vec<Edge>,
    children: Vec<(Action, usize)>,
}

/// One move of a playout. Chance's has no seat, and one below the tree has no node.
struct Step {
    action: Action,
    seat: Option<usize>,
    node: Option<usize>,
}

struct Tree {
    nodes: Vec<Node>,
    /// The mean of all playouts.
    mean: Returns,
}

/// The most visited action.
pub(super) fn choose<S: SizedState>(
    rules: &Rules,
    root: &S,
    playouts: u32,
    rng: &mut Rng,
    interrupt: Interrupt<'_>,
) -> Action {
    let mut tree = Tree { nodes: vec![Node::default()], mean: Returns::zero(rules.players()) };
    let mut steps = Vec::new();
    let mut first_seats = vec![None; rules.geometry.actions()];
    for playout in 1..=playouts {
        if playout.is_multiple_of(INTERRUPT_PERIOD) && interrupt() {
            break;
        }
        steps.clear();
        let returns = tree.play_out(root.clone(), &mut steps, rng);
        for (mean, earned) in tree.mean.iter_mut().zip(returns.iter()) {
            *mean += (earned - *mean) / playout as f32;
        }
        first_seats.fill(None);
        tree.back_up(&steps, &returns, &mut first_seats);
    }
    let edges = &tree.nodes[0].edges;
    edges[argmax(edges.iter().map(|edge| edge.own.count))].action
}

impl Tree {
    /// Descends the tree, adds one node, and plays on at random to the end.
    fn play_out<S: SizedState>(&mut self, mut state: S, steps: &mut Vec<Step>, rng: &mut Rng) -> Returns {
        let mut node = Some(0);
        loop {
            let turn = state.turn();
            let action = match (turn, node) {
                (Turn::Over, _) => return state.returns(),
                (Turn::Chance, _) => draw_outcome(&state, rng),
                (Turn::Seat(seat), Some(id)) => self.select(id, &state, seat, rng),
                (Turn::Seat(_), None) => random_action(&state, rng).expect("the game is not over"),
            };
            steps.push(Step { action, seat: turn.seat(), node });
            state.play(action);
            node = node.and_then(|id| self.child(id, action));
        }
    }

    fn select(&mut self, id: usize, state: &impl SizedState, seat: usize, rng: &mut Rng) -> Action {
        let edges = &mut self.nodes[id].edges;
        if edges.is_empty() {
            let unvisited = |action| Edge { action, own: Mean::default(), amaf: Mean::default() };
            edges.extend(state.candidate_actions().map(unvisited));
            edges.shuffle(rng);
        }
        edges[argmax(edges.iter().map(|edge| edge.blended_value(self.mean[seat])))].action
    }

    /// The node after an action. The first time, it makes that node and gives None.
    fn child(&mut self, parent: usize, action: Action) -> Option<usize> {
        if let Some(&(_, child)) = self.nodes[parent].children.iter().find(|&&(own, _)| own == action) {
            return Some(child);
        }
        let child = self.nodes.len();
        self.nodes.push(Node::default());
        self.nodes[parent].children.push((action, child));
        None
    }

    /// Going backwards, `first_seats` holds the seat that is the first to play each action from that step on.
    fn back_up(&mut self, steps: &[Step], returns: &Returns, first_seats: &mut [Option<usize>]) {
        for step in steps.iter().rev() {
            let Some(seat) = step.seat else { continue };
            first_seats[step.action.index()] = Some(seat);
            let Some(id) = step.node else { continue };
            for edge in &mut self.nodes[id].edges {
                if edge.action == step.action {
                    edge.own.add(returns[seat]);
                }
                if first_seats[edge.action.index()] == Some(seat) {
                    edge.amaf.add(returns[seat]);
                }
            }
        }
    }
}
