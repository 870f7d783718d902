//! Players that need no network. They anchor ratings, so how they play must never change.

use std::{fmt, str::FromStr};

use rand::seq::{IteratorRandom, SliceRandom};
use spar_games::{Action, Position, after, definition::SizedState};

use crate::{Rng, argmax::argmax};

/// A fixed player. Each breaks ties at random.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Baseline {
    /// `random`: any legal move.
    Random,
    /// `greedy`: a move that wins at once, or else one that leaves it the most pieces.
    Greedy,
    /// `mcts:N`: plain Monte Carlo tree search (UCT) with N random playouts.
    MonteCarlo(u32),
    /// `alphabeta:N`: alpha-beta to N moves, on the game's [`heuristic`](spar_games::Game::heuristic).
    AlphaBeta(u32),
}

impl FromStr for Baseline {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |digits: &str, most: u32| {
            digits
                .parse()
                .ok()
                .filter(|n| (1..=most).contains(n))
                .ok_or(format!("{text:?} needs a number from 1 to {most}"))
        };
        match text.split_once(':').unwrap_or((text, "")) {
            _ if text == "random" => Ok(Self::Random),
            _ if text == "greedy" => Ok(Self::Greedy),
            ("mcts", playouts) => number(playouts, 1_000_000).map(Self::MonteCarlo),
            ("alphabeta", depth) => number(depth, 12).map(Self::AlphaBeta),
            _ => Err(format!("{text:?} is not random, greedy, mcts:PLAYOUTS or alphabeta:DEPTH")),
        }
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Random => f.write_str("random"),
            Self::Greedy => f.write_str("greedy"),
            Self::MonteCarlo(playouts) => write!(f, "mcts:{playouts}"),
            Self::AlphaBeta(depth) => write!(f, "alphabeta:{depth}"),
        }
    }
}

/// Asked now and then during long work. It returns true once the work should stop.
pub type Interrupt<'a> = &'a (dyn Fn() -> bool + Sync);

/// The score of a won game, beyond any heuristic.
const WIN: i32 = 1_000_000;

pub(crate) fn choose<S: SizedState>(
    baseline: Baseline,
    position: &Position,
    rng: &mut Rng,
    interrupt: Interrupt<'_>,
) -> Action {
    let game = position.downcast::<S>().expect("a baseline is given positions of its own game");
    let mut actions: Vec<Action> = game.legal_actions().collect();
    actions.shuffle(rng);
    let choice = match baseline {
        Baseline::Random => 0,
        Baseline::Greedy => {
            let material =
                |&action| score(game, action, 0, (-2 * WIN, 2 * WIN), S::material, interrupt) as f32;
            argmax(actions.iter().map(material))
        }
        Baseline::MonteCarlo(playouts) => monte_carlo(game, &actions, playouts, rng, interrupt),
        Baseline::AlphaBeta(depth) => alpha_beta(game, &actions, depth, interrupt),
    };
    actions[choice]
}

/// The index in `actions` of the first one with the best score.
fn alpha_beta<S: SizedState>(root: &S, actions: &[Action], depth: u32, interrupt: Interrupt<'_>) -> usize {
    let mut alpha = -2 * WIN;
    let mut best = 0;
    for (index, &action) in actions.iter().enumerate() {
        let score = score(root, action, depth - 1, (alpha, 2 * WIN), S::heuristic, interrupt);
        if score > alpha {
            alpha = score;
            best = index;
        }
    }
    best
}

/// Alpha-beta: the score of an action for the player who makes it, looking `depth` further moves ahead.
fn score<S: SizedState>(
    game: &S,
    action: Action,
    depth: u32,
    (alpha, beta): (i32, i32),
    evaluate: fn(&S) -> i32,
    interrupt: Interrupt<'_>,
) -> i32 {
    let next = after(game, action);
    if let Some(outcome) = next.outcome() {
        // Sooner wins and later losses are better.
        return outcome.value_for(game.to_move()) as i32 * (WIN + depth as i32);
    }
    let (sign, mut low, high) =
        if next.to_move() == game.to_move() { (1, alpha, beta) } else { (-1, -beta, -alpha) };
    if depth == 0 || (depth > 4 && interrupt()) {
        return sign * evaluate(&next);
    }
    for reply in next.legal_actions() {
        low = low.max(score(&next, reply, depth - 1, (low, high), evaluate, interrupt));
        if low >= high {
            break;
        }
    }
    sign * low
}

struct UctNode<S> {
    game: S,
    children: Vec<usize>,
    visits: f32,
    /// For the player who moved into this node.
    value_sum: f32,
}

/// UCT with random playouts. Returns the index in `actions` of the most visited one.
fn monte_carlo<S: SizedState>(
    root: &S,
    actions: &[Action],
    playouts: u32,
    rng: &mut Rng,
    interrupt: Interrupt<'_>,
) -> usize {
    // The c of UCB1, Q + c · √(ln N / n), for values in -1..=1.
    const EXPLORATION: f32 = 2.0;
    let node = |game| UctNode { game, children: Vec::new(), visits: 0.0, value_sum: 0.0 };
    let mut nodes = vec![node(root.clone())];
    let mut path = Vec::new();
    for playout in 0..playouts {
        if playout % 1024 == 1023 && interrupt() {
            break;
        }
        path.clear();
        path.push(0);
        while let Some(&id) = path
            .last()
            .filter(|&&id| (id == 0 || nodes[id].visits > 0.0) && nodes[id].game.outcome().is_none())
        {
            let UctNode { game, children, visits, .. } = &nodes[id];
            let untried = if id == 0 {
                actions.get(children.len()).copied()
            } else {
                game.legal_actions().nth(children.len())
            };
            if let Some(action) = untried {
                let child = node(after(game, action));
                let index = nodes.len();
                nodes.push(child);
                nodes[id].children.push(index);
                path.push(index);
            } else {
                let bound = |child: &UctNode<S>| {
                    child.value_sum / child.visits + EXPLORATION * (visits.ln() / child.visits).sqrt()
                };
                path.push(children[argmax(children.iter().map(|&child| bound(&nodes[child])))]);
            }
        }
        let mut game = nodes[path[path.len() - 1]].game.clone();
        while let Some(action) = game.legal_actions().choose(rng) {
            game.play(action);
        }
        nodes[0].visits += 1.0;
        for step in path.windows(2) {
            let value =
                game.outcome().map_or(0.0, |outcome| outcome.value_for(nodes[step[0]].game.to_move()));
            nodes[step[1]].visits += 1.0;
            nodes[step[1]].value_sum += value;
        }
    }
    // The mean value breaks ties. Divided by 2.1 it spans less than 1, so it never outweighs a visit.
    argmax(
        nodes[0]
            .children
            .iter()
            .map(|&child| nodes[child].visits + nodes[child].value_sum / nodes[child].visits / 2.1),
    )
}
