//! The baselines of a [`Game`](spar_games::Game): alpha-beta on its integer heuristic, and UCT on a single value.

use rand::seq::IteratorRandom;
use spar_games::{Action, after, definition::SizedState};

use super::{Interrupt, WIN};
use crate::{Rng, argmax::argmax};

/// The index in `actions` of the first one that wins at once, or else leaves the mover the most pieces.
pub(super) fn greedy<S: SizedState>(root: &S, actions: &[Action], interrupt: Interrupt<'_>) -> usize {
    let material = |&action| score(root, action, 0, (-2 * WIN, 2 * WIN), S::material, interrupt) as f32;
    argmax(actions.iter().map(material))
}

/// The index in `actions` of the first one with the best score.
pub(super) fn alpha_beta<S: SizedState>(
    root: &S,
    actions: &[Action],
    depth: u32,
    interrupt: Interrupt<'_>,
) -> usize {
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
pub(super) fn monte_carlo<S: SizedState>(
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
