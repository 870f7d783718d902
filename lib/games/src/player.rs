//! The two sides of a game, and its result.

/// One of the two sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Player {
    /// Moves first: Black in Reversi.
    First,
    /// Moves second.
    Second,
}

impl Player {
    /// Its seat: 0 or 1.
    pub const fn seat(self) -> usize {
        self as usize
    }

    /// `First` for seat 0, and `Second` for every other seat.
    pub const fn of_seat(seat: usize) -> Self {
        if seat == 0 { Self::First } else { Self::Second }
    }

    /// The other side.
    pub const fn opponent(self) -> Self {
        match self {
            Self::First => Self::Second,
            Self::Second => Self::First,
        }
    }
}

/// How a game ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// This player won.
    Win(Player),
    /// Neither did.
    Draw,
}

impl Outcome {
    /// 1, 0 or -1, from `player`'s side.
    pub fn value_for(self, player: Player) -> f32 {
        match self {
            Self::Win(winner) if winner == player => 1.0,
            Self::Win(_) => -1.0,
            Self::Draw => 0.0,
        }
    }
}
