//! `mcts:N` in a general game: UCT with random playouts, chance nodes and a return for each seat.
//!
//! Each descent draws chance's outcome anew, so visits follow the probabilities and the search cannot foresee the dice.
//! A seat selects by UCB1 on its own return (Kocsis and Szepesvári, "Bandit Based Monte-Carlo Planning", 2006):
//!
//! ```text
//! Q + w √(ln N / n)
//! ```
//!
//! `w` is the width of the range of returns, so the game's units do not matter. Where that range is unbounded, or points
//! already earned narrow it, `w` is the width of the returns that this search has seen.

use rand::seq::SliceRandom;
use spar_games::{
    Action, Returns, Rules, Turn, after,
    definition::{SizedState, draw_outcome, random_action},
};

use super::Interrupt;
use crate::{Rng, argmax::argmax};

/// How often the interrupt is asked, in playouts. A playout may be thousands of moves long.
const INTERRUPT_PERIOD: u32 = 64;

struct Node<S> {
    state: S,
    /// A seat's actions that have no child yet. The last is tried next.
    untried: Vec<Action>,
    children: Vec<(Action, usize)>,
    visits: f32,
    mean: Returns,
}

struct Tree<S> {
    nodes: Vec<Node<S>>,
    players: usize,
}

/// The most visited action, or of those the one with the best mean return.
pub(super) fn choose<S: SizedState>(
    rules: &Rules,
    root: &S,
    playouts: u32,
    rng: &mut Rng,
    interrupt: Interrupt<'_>,
) -> Action {
    let seat = root.turn().seat().expect("a baseline moves for a seat");
    let declared = rules.geometry.returns.bounds().filter(|_| !rules.geometry.has_points);
    let (mut lowest, mut highest) = declared.unwrap_or((f32::INFINITY, f32::NEG_INFINITY));
    let mut tree = Tree { nodes: Vec::new(), players: rules.players() };
    tree.push(root.clone());
    let mut path = Vec::new();
    for playout in 1..=playouts {
        if playout.is_multiple_of(INTERRUPT_PERIOD) && interrupt() {
            break;
        }
        // While every playout has ended alike, any positive width spreads the visits evenly.
        let width = if highest > lowest { highest - lowest } else { 1.0 };
        let leaf = tree.descend(&mut path, width, rng);
        let returns = play_out(tree.nodes[leaf].state.clone(), rng);
        lowest = returns.iter().copied().fold(lowest, f32::min);
        highest = returns.iter().copied().fold(highest, f32::max);
        tree.back_up(&path, &returns);
    }
    let merit = |&(_, child): &(Action, usize)| (tree.nodes[child].visits, tree.nodes[child].mean[seat]);
    let children = tree.nodes[0].children.iter().copied();
    let best = children.reduce(|best, next| if merit(&next) > merit(&best) { next } else { best });
    best.expect("the first playout gives the root a child").0
}

fn play_out<S: SizedState>(mut state: S, rng: &mut Rng) -> Returns {
    while let Some(action) = random_action(&state, rng) {
        state.play(action);
    }
    state.returns()
}

impl<S: SizedState> Tree<S> {
    fn push(&mut self, state: S) -> usize {
        let mean = Returns::zero(self.players);
        self.nodes.push(Node { state, untried: Vec::new(), children: Vec::new(), visits: 0.0, mean });
        self.nodes.len() - 1
    }

    /// Fills `path` from the root to a new node or the end of the game, and returns that last node.
    fn descend(&mut self, path: &mut Vec<usize>, width: f32, rng: &mut Rng) -> usize {
        let mut id = 0;
        path.clear();
        path.push(id);
        loop {
            let action = match self.nodes[id].state.turn() {
                Turn::Over => return id,
                Turn::Chance => draw_outcome(&self.nodes[id].state, rng),
                Turn::Seat(seat) => self.select(id, seat, width, rng),
            };
            id = self.child(id, action);
            path.push(id);
            if self.nodes[id].visits == 0.0 {
                return id;
            }
        }
    }

    /// Each action once, in a random order, and then the one with the highest upper confidence bound.
    fn select(&mut self, id: usize, seat: usize, width: f32, rng: &mut Rng) -> Action {
        let node = &mut self.nodes[id];
        if node.children.is_empty() {
            node.untried.extend(node.state.candidate_actions());
            node.untried.shuffle(rng);
        }
        if let Some(action) = node.untried.pop() {
            return action;
        }
        let Node { children, visits, .. } = &self.nodes[id];
        let log_visits = visits.ln();
        let bound = |child: &Node<S>| child.mean[seat] + width * (log_visits / child.visits).sqrt();
        children[argmax(children.iter().map(|&(_, child)| bound(&self.nodes[child])))].0
    }

    /// The node after an action or an outcome, which is made if need be.
    fn child(&mut self, parent: usize, action: Action) -> usize {
        if let Some(&(_, child)) = self.nodes[parent].children.iter().find(|&&(own, _)| own == action) {
            return child;
        }
        let child = self.push(after(&self.nodes[parent].state, action));
        self.nodes[parent].children.push((action, child));
        child
    }

    fn back_up(&mut self, path: &[usize], returns: &Returns) {
        for &id in path {
            let node = &mut self.nodes[id];
            node.visits += 1.0;
            for (mean, earned) in node.mean.iter_mut().zip(returns.iter()) {
                *mean += (earned - *mean) / node.visits;
            }
        }
    }
}
