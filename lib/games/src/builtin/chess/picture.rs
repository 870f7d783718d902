//! How a chess position is shown: in the dashboard, and as text. White is at the bottom.

use std::fmt;

use cozy_chess::{Color, Piece};

use super::{Chess, actions::square_at};
use crate::{Cell, Grid, Look, Picture};

pub(super) const LOOK: Look =
    Look::STONES.with_sides("White", "Black").with_pieces(0xfaf8f2, 0x26282c).with_board(0xb58863).with_grid(Grid::Chequered);

impl Chess {
    fn piece_at(&self, number: usize) -> Option<(Color, Piece)> {
        let square = square_at(number, Color::White);
        self.board.color_on(square).zip(self.board.piece_on(square))
    }

    pub(super) fn draw(&self) -> Picture {
        let cell = |number| match self.piece_at(number) {
            Some((side, piece)) => Cell::piece(side as usize).with_label(char::from(piece).to_ascii_uppercase()),
            None => Cell::EMPTY,
        };
        let remark = match self.ending {
            Some(ending) => ending.description(),
            None if self.board.checkers().is_empty() => "",
            None => "Check",
        };
        Picture::grid(8, (0..64).map(cell)).with_seat_notes(["", ""]).with_caption(remark)
    }
}

impl fmt::Display for Chess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for row in 0..8 {
            write!(f, "{}", 8 - row)?;
            for col in 0..8 {
                let letter = match self.piece_at(8 * row + col) {
                    Some((Color::White, piece)) => char::from(piece).to_ascii_uppercase(),
                    Some((Color::Black, piece)) => char::from(piece),
                    None => '.',
                };
                write!(f, " {letter}")?;
            }
            writeln!(f)?;
        }
        write!(f, "  a b c d e f g h\n{}", self.board)
    }
}
