//! How a game is shown and played in the browser. Learning never sees any of this.

use spar_encoding::MAX_PLAYERS;

/// A seat's name, and the colour of its pieces as `0xRRGGBB`.
type Seat = (&'static str, u32);

const STONE_SEATS: [Seat; MAX_PLAYERS] = [
    ("Black", 0x16181c),
    ("White", 0xf6f5f0),
    ("Red", 0xd6382f),
    ("Blue", 0x2a6fdb),
    ("Yellow", 0xf5d020),
    ("Green", 0x3fae5a),
    ("Purple", 0x8e4fd0),
    ("Orange", 0xf07f1a),
];

const NUMBERED_SEATS: [Seat; MAX_PLAYERS] = [
    ("Player 1", 0x2a6fdb),
    ("Player 2", 0xf07f1a),
    ("Player 3", 0x3fae5a),
    ("Player 4", 0xd6382f),
    ("Player 5", 0x8e4fd0),
    ("Player 6", 0xf5d020),
    ("Player 7", 0x2cc4cf),
    ("Player 8", 0xf08ac0),
];

/// The names and colours of a game.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Look {
    /// What the first player and the second are called.
    pub sides: [&'static str; 2],
    /// The colours of their pieces, as `0xRRGGBB`.
    pub pieces: [u32; 2],
    /// The board's colour.
    pub board: u32,
    /// How the squares are laid out.
    pub grid: Grid,
    /// Every seat, though `sides` and `pieces` take precedence for the first two.
    seats: &'static [Seat],
}

/// A kind of board.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grid {
    /// Rows and columns.
    Squares,
    /// The same, but a move is chosen by its column alone, and columns have numbers.
    Columns,
    /// Each row lies half a square to the right of the one above.
    Hexagons,
    /// As in Go: pieces stand where lines cross, rows count from the bottom, and columns skip the letter I.
    Intersections,
    /// As in chess: light and dark squares, with rows that count from the bottom. A piece whose label is one of `K`, `Q`,
    /// `R`, `B`, `N` and `P` is drawn as that chess piece.
    Chequered,
}

impl Look {
    /// Black and white stones on wood. Further seats are Red, Blue, Yellow, Green, Purple and Orange.
    pub const STONES: Self = Self::NUMBERED.with_seats(&STONE_SEATS).with_board(0xc99f5e);

    /// `Player 1` to `Player 8`, in bright colours on grey.
    pub const NUMBERED: Self = Self {
        sides: [NUMBERED_SEATS[0].0, NUMBERED_SEATS[1].0],
        pieces: [NUMBERED_SEATS[0].1, NUMBERED_SEATS[1].1],
        board: 0xb4bcc8,
        grid: Grid::Squares,
        seats: &NUMBERED_SEATS,
    };

    /// The same with a name and a colour for each seat in order, as in `&[("Fox", 0xd9700f), ("Hounds", 0x5f6977)]`.
    /// Seats beyond the list are those of [`NUMBERED`](Self::NUMBERED).
    #[must_use]
    pub const fn with_seats(self, seats: &'static [(&'static str, u32)]) -> Self {
        let first = seat_in(seats, 0);
        let second = seat_in(seats, 1);
        Self { sides: [first.0, second.0], pieces: [first.1, second.1], seats, ..self }
    }

    /// What a seat is called. Seats count from 0 to 7.
    pub const fn seat_name(&self, seat: usize) -> &'static str {
        if seat < 2 { self.sides[seat] } else { seat_in(self.seats, seat).0 }
    }

    /// The colour of a seat's pieces, as `0xRRGGBB`. Seats count from 0 to 7.
    pub const fn seat_colour(&self, seat: usize) -> u32 {
        if seat < 2 { self.pieces[seat] } else { seat_in(self.seats, seat).1 }
    }

    /// The same with these names for the sides.
    #[must_use]
    pub const fn with_sides(self, first: &'static str, second: &'static str) -> Self {
        Self { sides: [first, second], ..self }
    }

    /// The same with pieces of these colours.
    #[must_use]
    pub const fn with_pieces(self, first: u32, second: u32) -> Self {
        Self { pieces: [first, second], ..self }
    }

    /// The same with a board of this colour.
    #[must_use]
    pub const fn with_board(self, board: u32) -> Self {
        Self { board, ..self }
    }

    /// The same on this kind of board.
    #[must_use]
    pub const fn with_grid(self, grid: Grid) -> Self {
        Self { grid, ..self }
    }
}

const fn seat_in(seats: &[Seat], seat: usize) -> Seat {
    if seat < seats.len() { seats[seat] } else { NUMBERED_SEATS[seat] }
}

impl Grid {
    /// What the API calls it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Squares => "squares",
            Self::Columns => "columns",
            Self::Hexagons => "hexagons",
            Self::Intersections => "intersections",
            Self::Chequered => "chequered",
        }
    }
}

/// Where an action lies on the board. One with no `to` is offered by its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// The square that a piece leaves, if one does.
    pub from: Option<usize>,
    /// The square that it is put on.
    pub to: Option<usize>,
}

impl Footprint {
    /// An action that belongs to no square.
    pub const OFF_BOARD: Self = Self { from: None, to: None };

    /// A piece is put on a square.
    pub const fn on(square: usize) -> Self {
        Self { from: None, to: Some(square) }
    }

    /// A piece goes from one square to another.
    pub const fn between(from: usize, to: usize) -> Self {
        Self { from: Some(from), to: Some(to) }
    }
}
