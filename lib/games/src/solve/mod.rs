//! Exact solvers: the one judge of a move that needs no trust.

mod connect_four;
mod exhaustive;
mod reversi;

pub(crate) use connect_four::ConnectFourSolver;
pub use exhaustive::ExhaustiveSolver;
pub(crate) use reversi::ReversiSolver;

use crate::{Action, Position};

/// How much a solver has to prove.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// A win, a draw or a loss, as a score of 1, 0 or -1. This is several times faster.
    Result,
    /// The game's own score: the disc difference in Reversi, with empty squares going to the winner, and in
    /// Connect Four one more than the pieces that the winner has left.
    Score,
}

/// The outcome of perfect play.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Solution {
    /// A move that achieves it, unless the game is over.
    pub action: Option<Action>,
    /// For the player to move. Positive is a win.
    pub score: i32,
}

/// Counts a solver's nodes, and asks now and then whether it should give up.
pub struct Patience<'a> {
    nodes: u64,
    next_check: u64,
    give_up: &'a dyn Fn(u64) -> bool,
}

impl<'a> Patience<'a> {
    /// `give_up` is told the nodes so far, about every tenth of a millisecond.
    pub fn until(give_up: &'a dyn Fn(u64) -> bool) -> Self {
        Self { nodes: 0, next_check: 0, give_up }
    }

    /// Never gives up.
    pub fn endless() -> Self {
        Self::until(&|_| false)
    }

    /// The nodes so far.
    pub fn nodes(&self) -> u64 {
        self.nodes
    }

    /// Counts a node. None means that the solver must give up.
    #[inline]
    pub fn visit(&mut self) -> Option<()> {
        self.nodes += 1;
        if self.nodes >= self.next_check {
            if (self.give_up)(self.nodes) {
                return None;
            }
            self.next_check = self.nodes + 2048;
        }
        Some(())
    }
}

/// Solves positions of one game, remembering what it can between them.
pub trait Solver: Send {
    /// None if it gave up.
    ///
    /// # Panics
    /// If the position belongs to another game.
    fn solve(&mut self, position: &Position, goal: Goal, patience: &mut Patience<'_>) -> Option<Solution>;

    /// A rough guess at the nodes that [`Goal::Result`] takes, to decide whether trying is worth it.
    fn expected_nodes(&self, position: &Position) -> f64;

    /// The score of each legal action, for the player who makes it.
    fn score_actions(
        &mut self,
        position: &Position,
        goal: Goal,
        patience: &mut Patience<'_>,
    ) -> Option<Vec<(Action, i32)>> {
        let score = |action| {
            let mut next = position.clone();
            let score = next.play(action).then(|| self.solve(&next, goal, patience))??.score;
            Some((action, if next.to_move() == position.to_move() { score } else { -score }))
        };
        position.legal_actions().map(score).collect()
    }
}

/// What is known of a position's score.
#[derive(Clone, Copy)]
struct Entry {
    key: [u64; 2],
    lower: i8,
    upper: i8,
    /// The move that was best, to be tried first.
    best: u8,
    /// Empty squares: the entries that cost the most are kept the longest.
    depth: u8,
}

/// A transposition table with whole keys, so that a collision can never give a wrong score.
struct Table(Vec<[Entry; 2]>);

impl Table {
    const BLANK: Entry = Entry { key: [0; 2], lower: i8::MIN, upper: i8::MAX, best: u8::MAX, depth: 0 };

    fn new() -> Self {
        Self(Vec::new())
    }

    /// Small problems get a small table, which is quicker to make and stays in the cache. The largest is 48 MiB.
    fn grow_for(&mut self, nodes: f64) {
        let buckets = ((nodes / 4.0) as usize).clamp(1 << 12, 1 << 20).next_power_of_two();
        if buckets > self.0.len() {
            self.0 = vec![[Self::BLANK; 2]; buckets];
        }
    }

    #[inline]
    fn index(&self, [a, b]: [u64; 2]) -> usize {
        let mixed =
            (a.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32) ^ b).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed >> (64 - self.0.len().trailing_zeros())) as usize
    }

    #[inline]
    fn get(&self, key: [u64; 2]) -> Entry {
        self.0[self.index(key)]
            .into_iter()
            .find(|entry| entry.key == key)
            .unwrap_or(Entry { key, ..Self::BLANK })
    }

    /// Records that a search with the window `alpha..beta` gave `score`.
    #[inline]
    fn put(&mut self, mut entry: Entry, (alpha, beta): (i32, i32), score: i32) {
        if score > alpha {
            entry.lower = score as i8;
        }
        if score < beta {
            entry.upper = score as i8;
        }
        let index = self.index(entry.key);
        let [costly, recent] = &mut self.0[index];
        if costly.key == entry.key {
            *costly = entry;
        } else if entry.depth >= costly.depth {
            *recent = std::mem::replace(costly, entry);
        } else {
            *recent = entry;
        }
    }
}

/// Finds a score in `-limit..=limit` from null-window searches, which cut off far more than one wide search.
///
/// `test(n)` returns a fail-soft bound: at least `n`, with a move that shows it, or less than `n`.
fn bisect(goal: Goal, limit: i32, mut test: impl FnMut(i32) -> Option<(i32, Action)>) -> Option<Solution> {
    let (mut lower, mut upper, mut action, mut next) = (-limit, limit, None, 1);
    loop {
        let (bound, best) = test(next)?;
        if bound >= next {
            (lower, action) = (bound, Some(best));
        } else {
            upper = bound;
        }
        if lower >= upper || (goal == Goal::Result && lower.signum() == upper.signum()) {
            let score = if goal == Goal::Result { lower.signum() } else { lower };
            return Some(Solution { action: action.or(Some(best)), score });
        }
        next = if bound >= next { lower + 1 } else { upper };
    }
}
