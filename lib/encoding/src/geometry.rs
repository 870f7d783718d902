//! The sizes that fix a game's encoding.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The board, the input planes and the action space of a game.
///
/// Squares are numbered row by row from the top left. Action `plane * squares + square` belongs to a
/// square; the extra actions, such as an optional pass, follow those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Geometry {
    /// Rows of the board.
    pub rows: usize,
    /// Columns of the board.
    pub cols: usize,
    /// Input planes, each one bit a square.
    pub planes: usize,
    /// Actions that belong to each square.
    pub action_planes: usize,
    /// Actions that belong to no square.
    pub extra_actions: usize,
    /// Tells apart encodings of the same sizes. A model or a worker of another revision is refused.
    pub revision: u32,
}

impl Geometry {
    /// A board on which a move puts a piece on one square.
    pub const fn placement(rows: usize, cols: usize, planes: usize) -> Self {
        Self { rows, cols, planes, action_planes: 1, extra_actions: 0, revision: 1 }
    }

    /// The same with this many actions for each square, such as one for each direction in which a piece moves.
    #[must_use]
    pub const fn with_action_planes(self, action_planes: usize) -> Self {
        Self { action_planes, ..self }
    }

    /// The same with this many actions that belong to no square.
    #[must_use]
    pub const fn with_extra_actions(self, extra_actions: usize) -> Self {
        Self { extra_actions, ..self }
    }

    /// Raise this, from 1, whenever a plane or an action's number changes its meaning. Models that were trained
    /// before would otherwise load, and play nonsense.
    #[must_use]
    pub const fn with_revision(self, revision: u32) -> Self {
        Self { revision, ..self }
    }

    /// Whether the sizes are within spar's limits: sides of at most 32, 64 planes, and actions that fit 16 bits.
    pub const fn is_supported(&self) -> bool {
        matches!((self.rows, self.cols), (1..=32, 1..=32))
            && matches!((self.planes, self.action_planes, self.extra_actions), (1..=64, 1..=256, 0..=4096))
            && self.actions() <= u16::MAX as usize
    }

    /// Squares on the board.
    pub const fn squares(&self) -> usize {
        self.rows * self.cols
    }

    /// The size of the action space.
    pub const fn actions(&self) -> usize {
        self.action_planes * self.squares() + self.extra_actions
    }

    /// 64-bit words in one plane.
    pub const fn plane_words(&self) -> usize {
        self.squares().div_ceil(64)
    }

    /// 64-bit words in all the planes of a position.
    pub const fn input_words(&self) -> usize {
        self.planes * self.plane_words()
    }

    /// 64-bit words in a position: its planes, then its mask of legal actions.
    pub const fn position_words(&self) -> usize {
        self.input_words() + self.actions().div_ceil(64)
    }
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{} with {} planes and {} actions", self.rows, self.cols, self.planes, self.actions())?;
        if self.revision == 1 { Ok(()) } else { write!(f, " in revision {}", self.revision) }
    }
}
