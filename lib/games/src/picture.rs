//! A position as the dashboard draws it. Learning never sees any of this.

/// A drawing of one position, which need not resemble the network's inputs.
///
/// Its cells are numbered from 0, and a [`Footprint`](crate::Footprint) names them. All of its words are shown as plain
/// text.
///
/// ```
/// # use spar_games::{Cell, Picture};
/// // A track of ten spaces, with a piece of seat 0 on the third.
/// let cells = (0..10).map(|space| match space {
///     2 => Cell::piece(0),
///     9 => Cell::label("Goal").with_colour(0xf0b64e),
///     _ => Cell::EMPTY,
/// });
/// let picture = Picture::grid(10, cells).with_dice([4]).with_caption("Round 2");
/// assert_eq!(picture.cells.len(), 10);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Picture {
    /// How the cells are arranged.
    pub layout: Layout,
    /// What each cell shows.
    pub cells: Vec<Cell>,
    /// The faces of the dice that are still to be played.
    pub dice: Vec<u8>,
    /// A few words beside each seat's name, by seat. It may be empty.
    pub seat_notes: Vec<String>,
    /// Text under the board.
    pub caption: String,
}

/// How the cells of a [`Picture`] are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Row by row from the top left, on the [`Grid`](crate::Grid) of the game's [`Look`](crate::Look).
    Grid {
        /// The number of columns.
        cols: usize,
    },
    /// A backgammon board. Cells 0 to 23 are seat 0's points 1 to 24, 24 and 25 are each seat's checkers on the bar, and
    /// 26 and 27 those that it has borne off.
    Backgammon,
}

impl Picture {
    /// A board with this many columns, filled row by row from the top left.
    ///
    /// # Panics
    /// If `cols` is 0.
    pub fn grid(cols: usize, cells: impl IntoIterator<Item = Cell>) -> Self {
        assert!(cols > 0, "a picture's grid needs at least one column");
        Self::new(Layout::Grid { cols }, cells.into_iter().collect())
    }

    /// A backgammon board, with its cells in the order that [`Layout::Backgammon`] states.
    pub fn backgammon(cells: [Cell; 28]) -> Self {
        Self::new(Layout::Backgammon, cells.into())
    }

    fn new(layout: Layout, cells: Vec<Cell>) -> Self {
        Self { layout, cells, dice: Vec::new(), seat_notes: Vec::new(), caption: String::new() }
    }

    /// The same with dice that show these faces. Faces 1 to 6 are drawn as pips, and others as numbers.
    pub fn with_dice(self, faces: impl IntoIterator<Item = u8>) -> Self {
        Self { dice: faces.into_iter().collect(), ..self }
    }

    /// The same with a few words for each seat in order, such as `3 coins`, in place of its points or its count of
    /// pieces.
    pub fn with_seat_notes(self, notes: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { seat_notes: notes.into_iter().map(|note| note.to_string()).collect(), ..self }
    }

    /// The same with this text under the board. It may have several lines.
    pub fn with_caption(self, caption: impl ToString) -> Self {
        Self { caption: caption.to_string(), ..self }
    }
}

/// One cell of a [`Picture`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Cell {
    /// The seat whose pieces are on it.
    pub piece: Option<usize>,
    /// How many pieces are on it.
    pub count: usize,
    /// A few characters that are written on it.
    pub label: String,
    /// Its colour as `0xRRGGBB`, in place of the board's.
    pub colour: Option<u32>,
    /// The seat whose territory it is marked as.
    pub territory: Option<usize>,
}

impl Cell {
    /// A cell with nothing on it.
    pub const EMPTY: Self =
        Self { piece: None, count: 0, label: String::new(), colour: None, territory: None };

    /// A cell with one piece in a seat's colour.
    pub fn piece(seat: usize) -> Self {
        Self::stack(seat, 1)
    }

    /// A cell with any number of a seat's pieces. With none it is empty.
    pub fn stack(seat: usize, count: usize) -> Self {
        Self { piece: (count > 0).then_some(seat), count, ..Self::EMPTY }
    }

    /// A cell with a number or a few characters on it.
    pub fn label(label: impl ToString) -> Self {
        Self::EMPTY.with_label(label)
    }

    /// The same with this written on it, or on its piece. The ink is black or white, whichever is easier to read.
    pub fn with_label(self, label: impl ToString) -> Self {
        Self { label: label.to_string(), ..self }
    }

    /// The same with a small mark in a seat's colour, over any piece.
    pub fn with_territory(self, seat: usize) -> Self {
        Self { territory: Some(seat), ..self }
    }

    /// The same in this colour, as `0xRRGGBB`.
    pub fn with_colour(self, colour: u32) -> Self {
        Self { colour: Some(colour), ..self }
    }
}
