//! Positional superko: no move may bring back an earlier arrangement of the stones.

use super::{board::Board, points::Points};
use crate::{History, Symmetry};

/// An earlier position. Both boards are from Black's side.
struct Entry<const N: usize, const W: usize> {
    board: Board<N, W>,
    /// Every point on which each side has had a stone, in this position or before it.
    ever_held: Board<N, W>,
}

/// The positions of a game so far.
#[derive(Clone, Debug)]
pub(super) struct Superko<const N: usize, const W: usize> {
    entries: History<Entry<N, W>>,
    /// Takes a point of the board to its place in the entries. A game is transformed by changing only this.
    frame: Symmetry,
}

impl<const N: usize, const W: usize> Superko<N, W> {
    pub fn new() -> Self {
        Self { entries: History::default(), frame: Symmetry::IDENTITY }
    }

    /// Adds a position, from Black's side.
    #[inline]
    pub fn push(&mut self, board: Board<N, W>) {
        let board = board.transformed(self.frame);
        let before = self.entries.iter().next().map_or(board, |last| last.ever_held);
        let ever_held = Board { own: before.own | board.own, other: before.other | board.other };
        self.entries.push(Entry { board, ever_held });
    }

    /// The points on which the side that owns `board` would repeat a position.
    #[inline]
    pub fn banned(&self, board: Board<N, W>, is_black: bool) -> Points<N, W> {
        let board = board.transformed(self.frame);
        let from_own_side = |board: Board<N, W>| if is_black { board } else { board.swapped() };
        let mut banned = Points::NONE;
        // A move keeps all of the mover's stones, so it cannot repeat a position from before the newest of them was played.
        let could_hold_own = |entry: &&Entry<N, W>| board.own.is_within(from_own_side(entry.ever_held).own);
        for entry in self.entries.iter().take_while(could_hold_own) {
            let earlier = from_own_side(entry.board);
            let added = earlier.own - board.own;
            if board.own.is_within(earlier.own)
                && let Some(point) = added.first()
                && !board.other.contains(point)
                && board.after(point) == earlier
            {
                banned |= added;
            }
        }
        banned.transformed(self.frame.inverse())
    }

    pub fn transformed(&self, symmetry: Symmetry) -> Self {
        Self { entries: self.entries.clone(), frame: symmetry.inverse().then(self.frame) }
    }
}
