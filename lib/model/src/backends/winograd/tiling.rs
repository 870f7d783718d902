//! The tiles that cover a board.
//!
//! A *board* is `[squares + 1, channels]`. Every square beyond its edge is mapped to the spare last row, so the
//! loops have no branches. That row is zero in activations, and means nothing in gradients.

use spar_encoding::Geometry;

use crate::backends::SIMD_BLOCK;

/// The squares that a tile reads, of which it writes all but the border. A tile of side 5 leaves out the last row and column.
pub(super) type Tile = [[u16; 6]; 6];

pub(crate) struct Tiling {
    pub(super) squares: usize,
    /// 5 or 6.
    pub(super) side: usize,
    pub(super) tiles: Vec<Tile>,
}

impl Tiling {
    pub fn new(geometry: Geometry) -> Self {
        let Geometry { rows, cols, .. } = geometry;
        let side = Self::side_for(geometry);
        let square = |row: usize, col: usize| {
            let is_on_board = (1..=rows).contains(&row) && (1..=cols).contains(&col);
            (if is_on_board { (row - 1) * cols + col - 1 } else { rows * cols }) as u16
        };
        let starts = |length: usize| (0..length).step_by(side - 2);
        let corners = starts(rows).flat_map(|top| starts(cols).map(move |left| (top, left)));
        let tile = |(top, left)| std::array::from_fn(|y| std::array::from_fn(|x| square(top + y, left + x)));
        Self { squares: rows * cols, side, tiles: corners.map(tile).collect() }
    }

    /// The side of the tiles that cover a board with the fewest products: 6 on 8x8, and 5 on 9x9.
    pub fn side_for(Geometry { rows, cols, .. }: Geometry) -> usize {
        let products = |side: usize| rows.div_ceil(side - 2) * cols.div_ceil(side - 2) * side * side;
        if products(5) < products(6) { 5 } else { 6 }
    }

    /// The floats in a board.
    pub fn board(&self, channels: usize) -> usize {
        (self.squares + 1) * channels.next_multiple_of(SIMD_BLOCK)
    }

    /// The scratch floats that either direction needs for so many boards, of at most so many channels.
    pub fn scratch(&self, boards: usize, channels: usize) -> usize {
        let tiles = (boards * self.tiles.len()).next_multiple_of(2);
        2 * tiles * (self.side * self.side + 1) * channels.next_multiple_of(SIMD_BLOCK)
    }
}
