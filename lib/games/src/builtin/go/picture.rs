//! How a Go position is shown: in the dashboard, and as text.

use std::fmt;

use super::{Go, text::vertex};
use crate::{Cell, GeneralGame, Grid, Look, Picture, Turn};

pub(super) const LOOK: Look = Look::STONES.with_board(0xdcb35c).with_grid(Grid::Intersections);

impl<const N: usize, const W: usize> Go<N, W> {
    /// Territory is marked where it is certain: in pass-alive areas, and at the end everywhere.
    pub(super) fn draw(&self) -> Picture {
        let is_over = self.turn() == Turn::Over;
        let certain = self.for_black(if is_over { self.present.board.area() } else { self.facts.pass_alive });
        let cell = |point| {
            let stone = self.owner(point);
            let cell = stone.map_or(Cell::EMPTY, Cell::piece);
            match Self::seat_at(certain, point) {
                Some(seat) if stone != Some(seat) => cell.with_territory(seat),
                _ => cell,
            }
        };
        let komi = self.komi();
        let notes = if is_over {
            [format!("{} points", certain.own.len()), format!("{} points and {komi} komi", certain.other.len())]
        } else {
            [String::new(), format!("{komi} komi")]
        };
        Picture::grid(N, (0..N * N).map(cell)).with_seat_notes(notes)
    }
}

impl<const N: usize, const W: usize> fmt::Display for Go<N, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("  ")?;
        for col in 0..N {
            write!(f, " {}", vertex(col, N)[..1].to_uppercase())?;
        }
        for row in 0..N {
            write!(f, "\n{:2}", N - row)?;
            for col in 0..N {
                write!(f, " {}", self.owner(N * row + col).map_or('.', |seat| ['X', 'O'][seat]))?;
            }
        }
        write!(f, "\nBlack is X, and White is O with a komi of {}", self.komi())
    }
}
