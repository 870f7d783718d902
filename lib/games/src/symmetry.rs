//! Rotations and reflections of a board.

use spar_encoding::{Geometry, bits};

/// One of the eight rotations and reflections: an optional transposition, then optional mirrorings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symmetry {
    transpose: bool,
    mirror_cols: bool,
    mirror_rows: bool,
}

impl Symmetry {
    /// Changes nothing.
    pub const IDENTITY: Self = Self::numbered(0);
    /// Swaps left and right.
    pub const MIRROR: Self = Self::numbered(1);
    /// Swaps top and bottom.
    pub const FLIP: Self = Self::numbered(2);
    /// Turns the board by 180 degrees.
    pub const HALF_TURN: Self = Self::numbered(3);
    /// All eight. The last four need a square board.
    pub const ALL: [Self; 8] = [
        Self::IDENTITY,
        Self::MIRROR,
        Self::FLIP,
        Self::HALF_TURN,
        Self::numbered(4),
        Self::numbered(5),
        Self::numbered(6),
        Self::numbered(7),
    ];

    const fn numbered(number: u8) -> Self {
        Self { mirror_cols: number & 1 != 0, mirror_rows: number & 2 != 0, transpose: number & 4 != 0 }
    }

    /// Its place in [`ALL`](Self::ALL).
    #[doc(hidden)]
    pub const fn index(self) -> usize {
        self.mirror_cols as usize | (self.mirror_rows as usize) << 1 | (self.transpose as usize) << 2
    }

    /// The symmetry that undoes this one.
    #[must_use]
    pub const fn inverse(self) -> Self {
        if self.transpose {
            Self { transpose: true, mirror_cols: self.mirror_rows, mirror_rows: self.mirror_cols }
        } else {
            self
        }
    }

    /// This symmetry followed by another.
    #[must_use]
    pub const fn then(self, next: Self) -> Self {
        // A transposition exchanges the axes of the mirrorings that come before it.
        let mirror_cols = if next.transpose { self.mirror_rows } else { self.mirror_cols };
        let mirror_rows = if next.transpose { self.mirror_cols } else { self.mirror_rows };
        Self {
            transpose: self.transpose != next.transpose,
            mirror_cols: mirror_cols != next.mirror_cols,
            mirror_rows: mirror_rows != next.mirror_rows,
        }
    }

    /// Whether it maps this board onto itself.
    pub fn fits(self, geometry: Geometry) -> bool {
        !self.transpose || geometry.rows == geometry.cols
    }

    /// Where a square goes.
    pub fn square(self, square: usize, geometry: Geometry) -> usize {
        let row = square / geometry.cols;
        let col = square % geometry.cols;
        let (row, col) = if self.transpose { (col, row) } else { (row, col) };
        let row = if self.mirror_rows { geometry.rows - 1 - row } else { row };
        let col = if self.mirror_cols { geometry.cols - 1 - col } else { col };
        row * geometry.cols + col
    }

    /// Where a set of squares goes, on a board of at most 64.
    pub fn bitboard(self, squares: u64, geometry: Geometry) -> u64 {
        bits::of_word(squares).fold(0, |moved, square| moved | 1 << self.square(square, geometry))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symmetries_compose_and_invert_as_their_squares_do() {
        let board = Geometry::placement(4, 4, 1);
        for (index, first) in Symmetry::ALL.into_iter().enumerate() {
            assert_eq!(first.index(), index);
            assert_eq!(first.then(first.inverse()), Symmetry::IDENTITY);
            for next in Symmetry::ALL {
                assert_eq!(first.then(next).square(1, board), next.square(first.square(1, board), board));
            }
        }
    }
}
