//! Who acts next in a game.

/// Who acts next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Turn {
    /// The player in this seat, counting from 0.
    Seat(usize),
    /// Chance: a die is rolled, or a card is turned up.
    Chance,
    /// Nobody, because the game is over.
    Over,
}

impl Turn {
    /// The seat that is to move, if one is.
    pub const fn seat(self) -> Option<usize> {
        match self {
            Self::Seat(seat) => Some(seat),
            Self::Chance | Self::Over => None,
        }
    }
}
