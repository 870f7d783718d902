//! A position as the dashboard draws it. Learning never sees any of this.

/// A drawing of one position.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Picture {
    /// A board of cells, numbered row by row from the top left.
    Grid {
        /// The number of columns.
        cols: usize,
        /// What each cell shows.
        cells: Vec<Cell>,
    },
}

/// One cell of a [`Picture::Grid`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cell {
    /// The seat whose piece is on it.
    pub piece: Option<usize>,
    /// A few characters that are written on it.
    pub label: String,
    /// Its colour as `0xRRGGBB`, in place of the board's.
    pub colour: Option<u32>,
}
