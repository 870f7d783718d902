//! Remarks on a game's moves, which PGN and SGF can hold.

use crate::Action;

/// What is said of one move.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Annotation {
    /// Any text.
    pub comment: String,
    /// How bad the move is, if it is.
    pub mark: Option<Mark>,
    /// Legal moves to play in its place, which are written as a variation.
    pub better_line: Vec<Action>,
}

/// The usual marks for a bad move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// `?!`
    Inaccuracy,
    /// `?`
    Mistake,
    /// `??`
    Blunder,
}

impl Mark {
    /// As it is written after a move.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Inaccuracy => "?!",
            Self::Mistake => "?",
            Self::Blunder => "??",
        }
    }
}
