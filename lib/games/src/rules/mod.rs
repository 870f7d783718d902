//! The built-in games. Those of up to 64 squares keep bitboards in which bit `n` is square `n`.

mod breakthrough;
mod connect_four;
mod gomoku;
mod reversi;
mod tic_tac_toe;

pub use breakthrough::Breakthrough;
pub use connect_four::ConnectFour;
pub use gomoku::{Gomoku, Gomoku9, Gomoku15};
pub use reversi::{Reversi, Reversi6, Reversi8};
use spar_encoding::{Geometry, bits};
pub use tic_tac_toe::TicTacToe;

use crate::{Action, Player, Symmetry};

/// Both sides' pieces, from the side of the player to move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Sides {
    own: u64,
    other: u64,
    to_move: Player,
}

impl Sides {
    const EMPTY: Self = Self { own: 0, other: 0, to_move: Player::First };

    fn occupied(self) -> u64 {
        self.own | self.other
    }

    fn of(self, player: Player) -> u64 {
        if player == self.to_move { self.own } else { self.other }
    }

    fn end_turn(&mut self) {
        *self = Self { own: self.other, other: self.own, to_move: self.to_move.opponent() };
    }

    fn owner(self, square: usize) -> Option<Player> {
        match (self.own >> square & 1, self.other >> square & 1) {
            (1, _) => Some(self.to_move),
            (_, 1) => Some(self.to_move.opponent()),
            _ => None,
        }
    }

    fn transformed(self, symmetry: Symmetry, geometry: Geometry) -> Self {
        let [own, other] = [self.own, self.other].map(|pieces| symmetry.bitboard(pieces, geometry));
        Self { own, other, ..self }
    }
}

/// One action for each square of a bitboard.
#[inline]
fn placements(squares: u64) -> impl Iterator<Item = Action> {
    bits::of_word(squares).map(|square| Action(square as u16))
}

/// The squares of columns `first..=last`.
const fn columns(geometry: Geometry, first: usize, last: usize) -> u64 {
    let row = (1 << (last + 1)) - (1 << first);
    let (mut squares, mut index) = (0, 0);
    while index < geometry.rows {
        squares |= row << (index * geometry.cols);
        index += 1;
    }
    squares
}
