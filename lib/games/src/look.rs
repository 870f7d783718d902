//! How a game is shown and played in the browser. Learning never sees any of this.

/// The names and colours of a game.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Look {
    /// What the first player and the second are called.
    pub sides: [&'static str; 2],
    /// The colours of their pieces, as `0xRRGGBB`.
    pub pieces: [u32; 2],
    /// The board's colour.
    pub board: u32,
    /// How the squares are laid out.
    pub grid: Grid,
}

/// A kind of board.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grid {
    /// Rows and columns.
    Squares,
    /// The same, but a move is chosen by its column alone, and columns have numbers.
    Columns,
    /// Each row lies half a square to the right of the one above.
    Hexagons,
}

impl Look {
    /// Black and white stones on wood.
    pub const STONES: Self = Self {
        sides: ["Black", "White"],
        pieces: [0x16181c, 0xf6f5f0],
        board: 0xc99f5e,
        grid: Grid::Squares,
    };
}

/// Where an action lies on the board. One with no `to` is offered by its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// The square that a piece leaves, if one does.
    pub from: Option<usize>,
    /// The square that it is put on.
    pub to: Option<usize>,
}
