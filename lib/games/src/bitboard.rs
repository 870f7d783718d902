//! What the built-in games of up to 64 squares share: bitboards, in which bit `n` is square `n`.

use spar_encoding::{Geometry, bits};

use crate::{Action, Player, Symmetry};

/// Both sides' pieces, from the side of the player to move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sides {
    pub own: u64,
    pub other: u64,
    pub to_move: Player,
}

impl Sides {
    pub const EMPTY: Self = Self { own: 0, other: 0, to_move: Player::First };

    pub fn occupied(self) -> u64 {
        self.own | self.other
    }

    pub fn of(self, player: Player) -> u64 {
        if player == self.to_move { self.own } else { self.other }
    }

    pub fn end_turn(&mut self) {
        *self = Self { own: self.other, other: self.own, to_move: self.to_move.opponent() };
    }

    pub fn owner(self, square: usize) -> Option<Player> {
        match (self.own >> square & 1, self.other >> square & 1) {
            (1, _) => Some(self.to_move),
            (_, 1) => Some(self.to_move.opponent()),
            _ => None,
        }
    }

    pub fn transformed(self, symmetry: Symmetry, geometry: Geometry) -> Self {
        let [own, other] = [self.own, self.other].map(|pieces| symmetry.bitboard(pieces, geometry));
        Self { own, other, ..self }
    }
}

/// One action for each square of a bitboard.
#[inline]
pub(crate) fn placements(squares: u64) -> impl Iterator<Item = Action> {
    bits::of_word(squares).map(|square| Action(square as u16))
}

/// The squares of columns `first..=last`.
pub(crate) const fn columns(geometry: Geometry, first: usize, last: usize) -> u64 {
    let row = (1 << (last + 1)) - (1 << first);
    let mut squares = 0;
    let mut index = 0;
    while index < geometry.rows {
        squares |= row << (index * geometry.cols);
        index += 1;
    }
    squares
}
