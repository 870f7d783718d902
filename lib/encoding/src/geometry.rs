//! The sizes that fix a game's encoding.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{MAX_PLAYERS, ReturnRange, ValueScale, reals};

/// The board, the inputs, the action space and the values of a game.
///
/// Squares are numbered row by row from the top left. Action `plane * squares + square` belongs to a
/// square; the extra actions, such as an optional pass, follow those. A game with no board has no rows, no
/// columns and only extra actions.
///
/// Fields that release 0.1.0 lacked are left out of files while they have their defaults.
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
    /// Input planes with a real number for each square.
    #[serde(default, skip_serializing_if = "is_default")]
    pub real_planes: usize,
    /// Inputs of one bit that belong to no square.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flags: usize,
    /// Real inputs that belong to no square.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scalars: usize,
    /// The number of seats.
    #[serde(default = "two", skip_serializing_if = "is_two")]
    pub players: usize,
    /// What a seat can earn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub returns: ReturnRange,
    /// Whether points are earned along the way, so that a value stands for those still to come.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_points: bool,
    /// The most actions that are legal at once, in an action space of which few are. It is 0 in any other.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_legal_actions: usize,
    /// Whether the value head gives the probabilities of a win, a draw and a loss.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_wdl: bool,
    /// Whether the network learns to predict the margin of victory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_margin: bool,
}

fn is_default<T: Default + PartialEq>(field: &T) -> bool {
    *field == T::default()
}

const fn two() -> usize {
    2
}

fn is_two(players: &usize) -> bool {
    *players == 2
}

impl Geometry {
    /// A board on which a move puts a piece on one square.
    pub const fn placement(rows: usize, cols: usize, planes: usize) -> Self {
        Self { rows, cols, planes, action_planes: 1, ..Self::flat(0) }
    }

    /// No board, and this many actions. Give it inputs with [`with_flags`](Self::with_flags) or
    /// [`with_scalars`](Self::with_scalars).
    pub const fn flat(actions: usize) -> Self {
        Self {
            rows: 0,
            cols: 0,
            planes: 0,
            action_planes: 0,
            extra_actions: actions,
            revision: 1,
            real_planes: 0,
            flags: 0,
            scalars: 0,
            players: 2,
            returns: ReturnRange::WinDrawLoss,
            has_points: false,
            max_legal_actions: 0,
            has_wdl: false,
            has_margin: false,
        }
    }

    /// The same with input planes on a board. This adds no actions.
    #[must_use]
    pub const fn with_board(self, rows: usize, cols: usize, planes: usize) -> Self {
        Self { rows, cols, planes, ..self }
    }

    /// The same with this many planes of real numbers.
    #[must_use]
    pub const fn with_real_planes(self, real_planes: usize) -> Self {
        Self { real_planes, ..self }
    }

    /// The same with this many inputs of one bit that belong to no square.
    #[must_use]
    pub const fn with_flags(self, flags: usize) -> Self {
        Self { flags, ..self }
    }

    /// The same with this many real inputs that belong to no square.
    #[must_use]
    pub const fn with_scalars(self, scalars: usize) -> Self {
        Self { scalars, ..self }
    }

    /// The same for this many players, with these returns. A game states them in its setup instead.
    #[doc(hidden)]
    #[must_use]
    pub const fn with_players(self, players: usize, returns: ReturnRange, has_points: bool) -> Self {
        Self { players, returns, has_points, ..self }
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

    /// The same where at most this many of the actions are legal at once. Training then keeps only the legal actions
    /// of each position, and the network has no reply head, which would need a logit for every action.
    #[must_use]
    pub const fn with_max_legal_actions(self, max_legal_actions: usize) -> Self {
        Self { max_legal_actions, ..self }
    }

    /// The same with a value head that tells a likely draw from an even chance to win or lose. It suits a game for two
    /// in which draws are common.
    #[must_use]
    pub const fn with_wdl(self) -> Self {
        Self { has_wdl: true, ..self }
    }

    /// The same with a head for the margin of victory. A game states that in its setup instead.
    #[doc(hidden)]
    #[must_use]
    pub const fn with_margin(self) -> Self {
        Self { has_margin: true, ..self }
    }

    /// Raise this, from 1, whenever a plane or an action's number changes its meaning. Models that were trained
    /// before would otherwise load, and play nonsense.
    #[must_use]
    pub const fn with_revision(self, revision: u32) -> Self {
        Self { revision, ..self }
    }

    /// Whether the sizes are within spar's limits: sides of at most 32, 64 planes of each kind, 65,536 flags, 16,384
    /// scalars, actions that fit 16 bits, and eight players.
    pub const fn is_supported(&self) -> bool {
        self.broken_limit().is_none()
    }

    /// The first of spar's limits that the sizes break.
    #[doc(hidden)]
    pub const fn broken_limit(&self) -> Option<&'static str> {
        let uses_board = self.planes > 0 || self.real_planes > 0 || self.action_planes > 0;
        let has_inputs = self.planes > 0 || self.real_planes > 0 || self.flags > 0 || self.scalars > 0;
        Some(match (self.rows, self.cols) {
            (0, 0) if uses_board => "planes of inputs or of actions need a board",
            (0, 1..) | (1.., 0) | (33.., _) | (_, 33..) => "a board has 1 to 32 rows and columns",
            _ if self.planes > 64 || self.real_planes > 64 => "there are at most 64 planes of each kind",
            _ if self.flags > 65_536 => "there are at most 65,536 flags",
            _ if self.scalars > 16_384 => "there are at most 16,384 scalars",
            _ if !has_inputs => "the network needs an input: a plane, a flag or a scalar",
            _ if self.action_planes > 256 => "there are at most 256 actions for each square",
            _ if self.extra_actions > u16::MAX as usize || !matches!(self.actions(), 1..=65_535) => {
                "there are 1 to 65,535 actions"
            }
            _ if !matches!(self.players, 1..=MAX_PLAYERS) => "there are 1 to 8 players",
            _ if !self.returns.is_valid() => "the range of returns must be finite and not empty",
            _ if self.returns.is_zero_sum() && self.players != 2 => "zero-sum returns are for two players",
            _ if self.max_legal_actions > self.actions() => "no more actions can be legal than there are",
            _ if (self.has_wdl || self.has_margin) && !self.has_only_results() => {
                "a head for wins, draws and losses, or for the margin, is for two players who win, draw or lose"
            }
            _ => return None,
        })
    }

    /// Whether it has a board.
    pub const fn has_board(&self) -> bool {
        self.rows > 0
    }

    /// Whether release 0.1.0 could describe it: bit planes on a board with actions, and two players who win or lose.
    #[doc(hidden)]
    pub const fn is_classic(&self) -> bool {
        let has_only_bit_planes = self.real_planes == 0 && self.flags == 0 && self.scalars == 0;
        let has_usual_heads = !self.is_sparse() && !self.has_wdl && !self.has_margin;
        let has_board_actions = self.action_planes > 0 && self.extra_actions <= 4096;
        has_only_bit_planes && self.has_only_results() && has_usual_heads && has_board_actions
    }

    const fn has_only_results(&self) -> bool {
        matches!(self.returns, ReturnRange::WinDrawLoss) && !self.has_points
    }

    /// Whether it declares that few of its actions are legal at once.
    #[doc(hidden)]
    pub const fn is_sparse(&self) -> bool {
        self.max_legal_actions > 0
    }

    /// No position has more legal actions than this.
    #[doc(hidden)]
    pub const fn legal_actions_bound(&self) -> usize {
        if self.is_sparse() { self.max_legal_actions } else { self.actions() }
    }

    /// How many numbers the value head computes: one for each value, or the logits of a win, a draw and a loss.
    #[doc(hidden)]
    pub const fn value_logits(&self) -> usize {
        if self.has_wdl { 3 } else { self.values() }
    }

    /// How many values a network gives: one for each seat, or one in all if a game of two is zero-sum.
    pub const fn values(&self) -> usize {
        if self.returns.is_zero_sum() { 1 } else { self.players }
    }

    /// Converts between a network's values and the game's units.
    #[doc(hidden)]
    pub fn value_scale(&self) -> ValueScale {
        ValueScale::new(self.returns, self.has_points)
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

    /// Real inputs: those of the real planes, `[real_planes, squares]`, and then the scalars.
    pub const fn reals(&self) -> usize {
        self.real_planes * self.squares() + self.scalars
    }

    /// The word of a position's inputs at which the flags begin, after the bit planes.
    #[doc(hidden)]
    pub const fn flags_start(&self) -> usize {
        self.planes * self.plane_words()
    }

    /// The word of a position's inputs at which the real numbers begin, after the flags.
    #[doc(hidden)]
    pub const fn reals_start(&self) -> usize {
        self.flags_start() + self.flags.div_ceil(64)
    }

    /// 64-bit words in all the inputs of a position: its bit planes, its flags and its real numbers.
    pub const fn input_words(&self) -> usize {
        self.reals_start() + self.reals().div_ceil(reals::PER_WORD)
    }

    /// 64-bit words in a position: its inputs, then its mask of legal actions.
    pub const fn position_words(&self) -> usize {
        self.input_words() + self.actions().div_ceil(64)
    }
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.has_board() {
            write!(f, "{}x{} with {} planes", self.rows, self.cols, self.planes)?;
        } else {
            f.write_str("no board")?;
        }
        let inputs = [(self.real_planes, "real planes"), (self.flags, "flags"), (self.scalars, "scalars")];
        for (count, what) in inputs.into_iter().filter(|&(count, _)| count > 0) {
            write!(f, ", {count} {what}")?;
        }
        write!(f, " and {} actions", self.actions())?;
        if self.returns != ReturnRange::WinDrawLoss {
            let plural = if self.players == 1 { "" } else { "s" };
            write!(f, ", for {} player{plural} with {}", self.players, self.returns)?;
        }
        if self.has_points {
            f.write_str(", earned along the way")?;
        }
        let heads = [(self.has_wdl, ", a head for draws"), (self.has_margin, ", a head for the margin")];
        for (_, head) in heads.into_iter().filter(|&(is_present, _)| is_present) {
            f.write_str(head)?;
        }
        if self.revision == 1 { Ok(()) } else { write!(f, " in revision {}", self.revision) }
    }
}
