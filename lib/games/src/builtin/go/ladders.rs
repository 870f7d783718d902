//! Reads ladders: whether a chain can be captured by putting it in atari at every move.

use super::{
    board::{Board, Liberties},
    points::Points,
};

/// The most moves in a line, for each line of the board.
const MOVES_PER_LINE: usize = 6;
/// The most times in a line that a player has a choice of moves.
const CHOICES: usize = 4;

pub(super) struct Ladders<const N: usize, const W: usize> {
    /// The chains of either colour that a ladder captures: those in atari although their owner moves first, and those with
    /// two liberties if the attacker does.
    pub captured: Points<N, W>,
    /// The own moves that start such a ladder.
    pub attacks: Points<N, W>,
}

impl<const N: usize, const W: usize> Ladders<N, W> {
    /// Reads every chain that is short of liberties, except those in `settled`.
    pub fn read(board: Board<N, W>, liberties: Liberties<N, W>, settled: Points<N, W>) -> Self {
        let mut ladders = Self { captured: Points::NONE, attacks: Points::NONE };
        for (defender, is_own) in [(board, true), (board.swapped(), false)] {
            for chain in ((defender.own & (liberties.one | liberties.two)) - settled).components() {
                let is_captured = if chain.meets(liberties.one) {
                    !Ladder::new(defender, chain).escapes()
                } else if is_own {
                    Ladder::new(defender.swapped(), chain).attacks().next().is_some()
                } else {
                    let attacks: Points<N, W> = Ladder::new(defender.swapped(), chain).attacks().collect();
                    ladders.attacks |= attacks;
                    !attacks.is_empty()
                };
                if is_captured {
                    ladders.captured |= chain;
                }
            }
        }
        ladders
    }
}

/// A position in the reading of a ladder. A chain that outlasts the limits counts as escaping. The limits are on each line
/// and not on the whole search, so that the result does not depend on the order of the points, which a symmetry changes.
#[derive(Clone, Copy)]
struct Ladder<const N: usize, const W: usize> {
    /// From the side of the player to move.
    board: Board<N, W>,
    /// The stones that are being chased.
    chain: Points<N, W>,
    /// The point on which the player to move may not recapture at once.
    ko: Points<N, W>,
    moves_left: usize,
    choices_left: usize,
}

impl<const N: usize, const W: usize> Ladder<N, W> {
    fn new(board: Board<N, W>, chain: Points<N, W>) -> Self {
        Self { board, chain, ko: Points::NONE, moves_left: MOVES_PER_LINE * N, choices_left: CHOICES }
    }

    /// After one of `moves`, which takes the stones `captured`. None if that goes beyond the limits.
    #[inline]
    fn after(self, point: usize, moves: Points<N, W>, captured: Points<N, W>) -> Option<Self> {
        let moves_left = self.moves_left.checked_sub(1)?;
        let choices_left = self.choices_left.checked_sub(usize::from(moves.has_more_than(1)))?;
        let after = Board { own: self.board.own | Points::of(point), other: self.board.other - captured };
        let is_ko = !captured.is_empty()
            && !captured.has_more_than(1)
            && Points::of(point).neighbours().is_within(self.board.other);
        let ko = if is_ko { captured } else { Points::NONE };
        Some(Self { board: after.swapped(), chain: self.chain, ko, moves_left, choices_left })
    }

    /// The moves with which the player to move captures the chain, which is the other's and has two liberties.
    #[inline]
    fn attacks(self) -> impl Iterator<Item = usize> {
        let liberties = self.board.liberties_of(self.chain);
        let leaves_few_liberties = |&point: &usize| {
            let stone = Points::of(point);
            !((liberties - stone).neighbours() & (self.board.empty() - stone)).has_more_than(2)
        };
        let moves: Points<N, W> = (liberties - self.ko).iter().filter(leaves_few_liberties).collect();
        moves.iter().filter(move |&point| {
            let captured = self.board.captures(point, self.board.other - self.chain);
            self.after(point, moves, captured).is_some_and(|next| {
                let beside_empty = next.board.empty().neighbours();
                let has_liberty =
                    beside_empty.contains(point) || Points::of(point).flood(next.board.other).meets(beside_empty);
                has_liberty && !next.escapes()
            })
        })
    }

    /// The points on which the player to move captures stones that touch the chain.
    #[inline]
    fn counter_captures(self) -> Points<N, W> {
        let empty = self.board.empty();
        let with_two_liberties = self.board.other & empty.shared_neighbours();
        let mut unexamined = (self.chain.neighbours() & self.board.other) - with_two_liberties;
        let mut captures = Points::NONE;
        while let Some(point) = unexamined.first() {
            // The flood fill stops as soon as it has found two liberties.
            let mut stones = Points::of(point);
            loop {
                let beside = stones.neighbours();
                if (beside & empty).has_more_than(1) {
                    break;
                }
                if (beside & self.board.other).is_within(stones) {
                    captures |= beside & empty;
                    break;
                }
                stones |= beside & self.board.other;
            }
            unexamined -= stones;
        }
        captures
    }

    /// Whether the player to move can save the chain, which is its own and in atari, by extending or by capturing.
    fn escapes(self) -> bool {
        let liberty = self.board.liberties_of(self.chain);
        let extended = (self.chain | liberty).flood(self.board.own);
        // Most chains get away by extending, so that is tried before any capture is looked for.
        if liberty != self.ko && (self.board.liberties_of(extended) - liberty).has_more_than(2) {
            return true;
        }
        let moves = (liberty | self.counter_captures()) - self.ko;
        moves.iter().any(|point| {
            let captured = self.board.captures(point, self.board.other);
            let Some(mut next) = self.after(point, moves, captured) else { return true };
            next.chain = if liberty.contains(point) { extended } else { self.chain };
            let liberties = next.board.liberties_of(next.chain);
            liberties.has_more_than(2) || (liberties.has_more_than(1) && next.attacks().next().is_none())
        })
    }
}
