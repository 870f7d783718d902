//! `greedy` and `alphabeta:N` in a general game: a depth-limited search on the game's heuristic.
//!
//! Each seat maximises its own return (max-n; Luckhardt and Irani, "An Algorithmic Solution of N-Person Games", 1986),
//! and a chance node is worth the mean of its outcomes (expectimax). The depth counts the seats' actions, and not
//! chance's. Between two players of a zero-sum game, alpha-beta prunes from one chance node to the next.

use spar_games::{Action, Returns, Rules, Turn, after, definition::SizedState};

use super::{Interrupt, WIN};

/// Chance and max-n leave little to prune, so a search of depth N visits at most this many positions times 2^N.
const BASE_POSITIONS: u64 = 1000;
/// How often the interrupt is asked, in positions.
const INTERRUPT_PERIOD: u64 = 4096;

/// Alpha-beta's window: what each of two seats can already get elsewhere. It is open in any other game.
type Window = [f32; 2];
const OPEN: Window = [f32::NEG_INFINITY; 2];

struct Expectimax<'a> {
    is_minimax: bool,
    is_zero_sum: bool,
    positions_left: u64,
    interrupt: Interrupt<'a>,
}

/// The index in `actions` of the first best one, by the deepest search that fits in the budget of positions.
pub(super) fn choose<S: SizedState>(
    rules: &Rules,
    root: &S,
    actions: &[Action],
    depth: u32,
    interrupt: Interrupt<'_>,
) -> usize {
    let is_minimax = rules.is_minimax();
    let is_zero_sum = rules.geometry.returns.is_zero_sum();
    let mut search = Expectimax { is_minimax, is_zero_sum, positions_left: u64::MAX, interrupt };
    let mut best = 0;
    let first_depth = if is_minimax { depth } else { 1 };
    for iteration in first_depth..=depth {
        let Some((index, _)) = search.best_of(root, actions.iter().copied(), iteration, OPEN) else { break };
        best = index;
        // The budget starts after the first iteration, so that a move is always chosen.
        search.positions_left = search.positions_left.min(BASE_POSITIONS << depth);
    }
    best
}

impl Expectimax<'_> {
    /// Each seat's return, looking `depth` actions ahead. None if the search ran out of positions or was interrupted.
    fn value<S: SizedState>(&mut self, state: &S, depth: u32, window: Window) -> Option<Returns> {
        self.positions_left = self.positions_left.checked_sub(1)?;
        if self.positions_left.is_multiple_of(INTERRUPT_PERIOD) && (self.interrupt)() {
            return None;
        }
        match state.turn() {
            Turn::Over => Some(self.final_returns(state, depth)),
            _ if depth == 0 => Some(self.guess(state)),
            Turn::Chance => {
                let mut mean = Returns::zero(state.returns().len());
                for (outcome, probability) in state.chance_outcomes() {
                    mean.add_scaled(probability, &self.value(&after(state, outcome), depth, OPEN)?);
                }
                Some(mean)
            }
            Turn::Seat(_) => Some(self.best_of(state, state.candidate_actions(), depth, window)?.1),
        }
    }

    /// The index of the mover's first best action, and the returns that it leads to.
    fn best_of<S: SizedState>(
        &mut self,
        state: &S,
        actions: impl Iterator<Item = Action>,
        depth: u32,
        mut window: Window,
    ) -> Option<(usize, Returns)> {
        let seat = state.turn().seat().expect("a baseline moves for a seat");
        let mut best: Option<(usize, Returns)> = None;
        for (index, action) in actions.enumerate() {
            let returns = self.value(&after(state, action), depth - 1, window)?;
            if best.is_none_or(|(_, best)| returns[seat] > best[seat]) {
                best = Some((index, returns));
            }
            if self.is_zero_sum {
                window[seat] = window[seat].max(returns[seat]);
                if window[0] >= -window[1] {
                    break;
                }
            }
        }
        best
    }

    /// Without chance or scores, a win outweighs any heuristic, and sooner wins and later losses are better.
    fn final_returns<S: SizedState>(&self, state: &S, depth: u32) -> Returns {
        let returns = state.returns();
        let weight = if self.is_minimax { (WIN + depth as i32) as f32 } else { 1.0 };
        Returns::from_fn(returns.len(), |seat| weight * returns[seat])
    }

    /// The heuristic, or else the points so far. Pruning needs the guesses of a zero-sum game to sum to zero.
    fn guess<S: SizedState>(&self, state: &S) -> Returns {
        let guess = state.heuristic_returns().unwrap_or_else(|| state.returns());
        if self.is_zero_sum {
            Returns::from_fn(2, |seat| (guess[seat] - guess[1 - seat]) / 2.0)
        } else {
            guess
        }
    }
}
