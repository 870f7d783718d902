//! Players that need no network. They anchor ratings, so how they play must never change.

mod classic;
mod expectimax;
mod rave;
mod uct;

use std::{fmt, str::FromStr};

use rand::seq::SliceRandom;
use spar_games::{
    Action, Position, Rules,
    definition::{SizedState, State},
};

use crate::{GameProfile, Rng, seeded};

/// A fixed player. Each breaks ties at random.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Baseline {
    /// `random`: any candidate move.
    Random,
    /// `greedy`: a move that wins at once, or else one that leaves it the most pieces. In a general game it is
    /// `alphabeta:1`.
    Greedy,
    /// `mcts:N`: plain Monte Carlo tree search (UCT) with N random playouts.
    MonteCarlo(u32),
    /// `rave:N`: Monte Carlo tree search with N random playouts, which judges a move by every playout that has it at any
    /// time. Where a move's worth depends little on when it is played, as in Go, it is far stronger than `mcts:N`.
    Rave(u32),
    /// `alphabeta:N`: alpha-beta to N moves, on the game's [`heuristic`](spar_games::Game::heuristic). With chance, or
    /// with other than two opposed players, it is expectimax and max-n within a budget of positions.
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
            ("rave", playouts) => number(playouts, 1_000_000).map(Self::Rave),
            ("alphabeta", depth) => number(depth, 12).map(Self::AlphaBeta),
            _ => Err(format!(
                "{text:?} is not random, greedy, mcts:PLAYOUTS, rave:PLAYOUTS or alphabeta:DEPTH"
            )),
        }
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Random => f.write_str("random"),
            Self::Greedy => f.write_str("greedy"),
            Self::MonteCarlo(playouts) => write!(f, "mcts:{playouts}"),
            Self::Rave(playouts) => write!(f, "rave:{playouts}"),
            Self::AlphaBeta(depth) => write!(f, "alphabeta:{depth}"),
        }
    }
}

/// Asked now and then during long work. It returns true once the work should stop.
pub type Interrupt<'a> = &'a (dyn Fn() -> bool + Sync);

/// The score of a won game, beyond any heuristic.
const WIN: i32 = 1_000_000;

pub(crate) fn choose<S: SizedState>(
    rules: &Rules,
    baseline: Baseline,
    position: &Position,
    rng: &mut Rng,
    interrupt: Interrupt<'_>,
) -> Action {
    let game = position.downcast::<S>().expect("a baseline is given positions of its own game");
    let mut actions: Vec<Action> = game.candidate_actions().collect();
    actions.shuffle(rng);
    let is_classic = rules.is_minimax() && !rules.is_general;
    let choice = match baseline {
        Baseline::Random => 0,
        Baseline::Greedy if is_classic => classic::greedy(game, &actions, interrupt),
        Baseline::AlphaBeta(depth) if is_classic => classic::alpha_beta(game, &actions, depth, interrupt),
        Baseline::MonteCarlo(playouts) if is_classic => {
            classic::monte_carlo(game, &actions, playouts, rng, interrupt)
        }
        _ if actions.len() == 1 => 0,
        Baseline::Greedy => expectimax::choose(rules, game, &actions, 1, interrupt),
        Baseline::AlphaBeta(depth) => expectimax::choose(rules, game, &actions, depth, interrupt),
        Baseline::MonteCarlo(playouts) => return uct::choose(rules, game, playouts, rng, interrupt),
        Baseline::Rave(playouts) => return rave::choose(rules, game, playouts, rng, interrupt),
    };
    actions[choice]
}

/// Whether a game has a heuristic of its own. A trait does not say which of its methods are overridden, so this looks
/// at the first positions of a few random games.
pub fn has_heuristic(rules: &Rules) -> bool {
    const GAMES: u64 = 4;
    const MOVES: usize = 24;
    (0..GAMES).any(|game| {
        let mut rng = seeded(&[game]);
        let mut position = rules.start();
        (0..MOVES).any(|_| {
            let is_open = position.play_random(&mut rng).is_some() && position.outcome().is_none();
            is_open && (position.heuristic_returns().is_some() || position.heuristic() != position.material())
        })
    })
}

/// The depths of `alphabeta` that suit a game's ladder, ascending. At each, a move visits about a million positions or
/// fewer.
pub fn alpha_beta_depths(rules: &Rules) -> Vec<u32> {
    const MAX_POSITIONS: f64 = 1e6;
    // Chance and further players leave little to prune, so there the search has a budget of its own.
    if !rules.is_minimax() {
        return vec![2, 3];
    }
    // With unordered moves, pruning leaves about b^(3/4) of b moves. It needs the turn to change, or else leaves all.
    let GameProfile { branching, alternation, .. } = GameProfile::measure::<Position>(rules);
    let effective_branching = (branching as f64).powf(1.0 - alternation / 4.0);
    let is_affordable = |&depth: &u32| effective_branching.powf(depth.into()) <= MAX_POSITIONS;
    [1, 2, 3, 4, 6].into_iter().filter(is_affordable).collect()
}
