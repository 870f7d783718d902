//! Reversi endgames: null-window alpha-beta, fastest move first, with a transposition table.

use spar_encoding::bits;

use super::Reversi;
use crate::{
    Action, Game, Goal, Patience, Position, Solution, Solver,
    solve::{Entry, TranspositionTable, mtdf},
};

/// With this few empty squares, ordering and remembering cost more than they save.
const SHALLOW: u32 = 6;
/// From here up, moves are ordered by looking two plies ahead.
const DEEP: u32 = 14;

pub(super) struct ReversiSolver<const N: usize>(TranspositionTable);

/// The discs of the player to move, and the opponent's.
type Discs = [u64; 2];

impl<const N: usize> ReversiSolver<N> {
    const SQUARES: i32 = (N * N) as i32;
    const QUADRANTS: [u64; 4] = {
        let mut quadrants = [0; 4];
        let mut square = 0;
        while square < N * N {
            quadrants[square / N / (N / 2) * 2 + square % N / (N / 2)] |= 1 << square;
            square += 1;
        }
        quadrants
    };

    pub fn new() -> Self {
        Self(TranspositionTable::new())
    }

    fn empty([own, other]: Discs) -> u64 {
        Reversi::<N>::BOARD & !(own | other)
    }

    fn final_score([own, other]: Discs) -> i32 {
        let own = own.count_ones() as i32;
        let other = other.count_ones() as i32;
        own - other + (own - other).signum() * (Self::SQUARES - own - other)
    }

    #[inline(always)]
    fn after([own, other]: Discs, square: usize, flips: u64) -> Discs {
        [other ^ flips, own | flips | 1 << square]
    }

    /// The last few moves, trying the empty squares directly. Odd regions go first: their last move is ours.
    fn shallow(discs: Discs, beta: i32, passed: bool, nodes: &mut u64) -> i32 {
        *nodes += 1;
        let empty = Self::empty(discs);
        let mut best = i32::MIN;
        let is_last = empty & empty.wrapping_sub(1) == 0;
        let odd = if is_last {
            0
        } else {
            Self::QUADRANTS.iter().filter(|&&q| (q & empty).count_ones() % 2 == 1).sum()
        };
        for squares in [empty & odd, empty & !odd] {
            for square in bits::of_word(squares) {
                let flips = Reversi::<N>::flips(discs[0], discs[1], square);
                if flips != 0 {
                    let next = Self::after(discs, square, flips);
                    best = best.max(-if is_last {
                        Self::final_score(next)
                    } else {
                        Self::shallow(next, 1 - beta, false, nodes)
                    });
                    if best >= beta {
                        return best;
                    }
                }
            }
        }
        match best {
            i32::MIN if passed => Self::final_score(discs),
            i32::MIN => -Self::shallow([discs[1], discs[0]], 1 - beta, true, nodes),
            _ => best,
        }
    }

    /// Lower is better for whoever has just moved: few replies make a small tree, and are usually good too.
    #[inline]
    fn cost(next: Discs, empties: u32) -> i32 {
        let replies = Reversi::<N>::moves_of(next[0], next[1]);
        let count = |squares: u64| squares.count_ones() as i32;
        let mobility = count(replies) + count(replies & Reversi::<N>::CORNERS);
        let reply = |square| {
            -Reversi::<N>::evaluate(Self::after(next, square, Reversi::<N>::flips(next[0], next[1], square)))
        };
        if empties >= DEEP {
            16 * mobility + bits::of_word(replies).map(reply).max().unwrap_or(-200)
        } else {
            4 * mobility - 3 * count(next[1] & Reversi::<N>::CORNERS)
        }
    }

    /// Whether the score is at least `beta`, as a fail-soft bound.
    fn test(&mut self, discs: Discs, beta: i32, patience: &mut Patience<'_>) -> Option<i32> {
        if Self::empty(discs).count_ones() <= SHALLOW {
            return Some(Self::shallow(discs, beta, false, &mut patience.nodes));
        }
        let known = self.0.get(discs);
        if i32::from(known.lower) >= beta {
            return Some(known.lower.into());
        }
        if i32::from(known.upper) < beta {
            return Some(known.upper.into());
        }
        match Reversi::<N>::moves_of(discs[0], discs[1]) {
            0 if Reversi::<N>::moves_of(discs[1], discs[0]) == 0 => Some(Self::final_score(discs)),
            0 => Some(-self.test([discs[1], discs[0]], 1 - beta, patience)?),
            moves => Some(self.branch(known, moves, beta, patience)?.0),
        }
    }

    fn branch(
        &mut self,
        known: Entry,
        moves: u64,
        beta: i32,
        patience: &mut Patience<'_>,
    ) -> Option<(i32, Action)> {
        patience.visit()?;
        let discs = known.key;
        let empties = Self::empty(known.key).count_ones();
        let child = |square| Self::after(discs, square, Reversi::<N>::flips(discs[0], discs[1], square));
        // Each is a cost above a square, so that the least is the next to try.
        let mut order = [0_i32; 64];
        let mut count = 0;
        for square in bits::of_word(moves) {
            let cost =
                if square == usize::from(known.best) { -100_000 } else { Self::cost(child(square), empties) };
            order[count] = cost << 6 | square as i32;
            count += 1;
        }
        let mut best = (i32::MIN, 0);
        while count > 0 && best.0 < beta {
            let least = (0..count).min_by_key(|&index| order[index])?;
            let square = (order[least] & 63) as usize;
            count -= 1;
            order[least] = order[count];
            let score = -self.test(child(square), 1 - beta, patience)?;
            best = if score > best.0 { (score, square) } else { best };
        }
        let first_next_time = if best.0 >= beta { best.1 as u8 } else { known.best };
        self.0.put(Entry { best: first_next_time, depth: empties as u8, ..known }, (beta - 1, beta), best.0);
        Some((best.0, Action(best.1 as u16)))
    }

    fn discs(position: &Position) -> Discs {
        let game = position.downcast::<Reversi<N>>().expect("a solver is given positions of its own game");
        [game.discs(game.to_move()), game.discs(game.to_move().opponent())]
    }
}

impl<const N: usize> Solver for ReversiSolver<N> {
    fn solve(&mut self, position: &Position, goal: Goal, patience: &mut Patience<'_>) -> Option<Solution> {
        let discs = Self::discs(position);
        let moves = Reversi::<N>::moves_of(discs[0], discs[1]);
        if moves == 0 {
            let score = Self::final_score(discs);
            return Some(Solution {
                action: None,
                score: if goal == Goal::Result { score.signum() } else { score },
            });
        }
        self.0.grow_for(self.expected_nodes(position));
        mtdf(goal, Self::SQUARES, |beta| self.branch(self.0.get(discs), moves, beta, patience))
    }

    fn expected_nodes(&self, position: &Position) -> f64 {
        2.2_f64.powi(Self::empty(Self::discs(position)).count_ones() as i32)
    }
}
