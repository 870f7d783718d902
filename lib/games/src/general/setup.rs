//! The facts of a general game under the options of one run.

use spar_encoding::{Geometry, ReturnRange};

use crate::{
    Look, Symmetry,
    notation::{Notation, PlainNotation},
};

/// What [`GeneralGame::setup`](crate::GeneralGame::setup) gives: the starting position, and the facts of the game.
#[derive(Clone, Debug)]
#[must_use]
pub struct Setup<G> {
    pub(super) start: G,
    pub(super) players: usize,
    pub(super) geometry: Geometry,
    /// None if the scale of its scores is to be estimated.
    pub(super) returns: Option<ReturnRange>,
    pub(super) has_points: bool,
    pub(super) has_chance: bool,
    pub(super) max_moves: usize,
    pub(super) symmetries: &'static [Symmetry],
    pub(super) one_sided_random_play: bool,
    pub(super) defaults: &'static str,
    pub(super) look: Look,
    pub(super) family: Option<&'static str>,
    pub(super) has_history: bool,
    pub(super) typical_margin: f32,
    pub(super) notation: &'static dyn Notation,
}

impl<G> Setup<G> {
    /// A game for one to eight players, without chance, with these inputs and actions.
    ///
    /// Two players win, draw or lose: their returns are 1 and -1, or both 0. Any other number of players get returns
    /// in -1..=1. The cap on moves is 1,000.
    pub fn new(start: G, players: usize, geometry: Geometry) -> Self {
        let returns = if players == 2 {
            ReturnRange::WinDrawLoss
        } else {
            ReturnRange::Bounded { min: -1.0, max: 1.0 }
        };
        Self {
            start,
            players,
            geometry,
            returns: Some(returns),
            has_points: false,
            has_chance: false,
            max_moves: 1000,
            symmetries: &[Symmetry::IDENTITY],
            one_sided_random_play: false,
            defaults: "",
            look: if geometry.has_board() { Look::STONES } else { Look::NUMBERED },
            family: None,
            has_history: false,
            typical_margin: 1.0,
            notation: &PlainNotation,
        }
    }

    /// The same, where it may be chance's turn.
    pub fn with_chance(self) -> Self {
        Self { has_chance: true, ..self }
    }

    /// The same with each seat's return in `min..=max`. They need not sum to anything.
    pub fn with_returns(self, min: f32, max: f32) -> Self {
        Self { returns: Some(ReturnRange::Bounded { min, max }), ..self }
    }

    /// The same for two players, of whom one gains up to `max` and the other loses as much.
    pub fn with_zero_sum_returns(self, max: f32) -> Self {
        Self { returns: Some(ReturnRange::ZeroSum { max }), ..self }
    }

    /// The same with scores that have no known bound. Their scale is estimated from a fixed set of random games.
    pub fn with_scores(self) -> Self {
        Self { returns: None, ..self }
    }

    /// The same with scores that have no known bound, of which a good one is about `typical`.
    pub fn with_typical_score(self, typical: f32) -> Self {
        Self { returns: Some(ReturnRange::Unbounded { scale: typical }), ..self }
    }

    /// The same, where seats earn their returns along the way. The network then predicts what is still to come, so
    /// the observation need not hold the points so far.
    pub fn with_points(self) -> Self {
        Self { has_points: true, ..self }
    }

    /// The same with a head that predicts the [margin](crate::GeneralGame::margin), which in a clear win is about
    /// `typical`. It tells the network more than the result does. The search still plays only to win.
    pub fn with_margin(self, typical: f32) -> Self {
        Self { geometry: self.geometry.with_margin(), typical_margin: typical, ..self }
    }

    /// The same, where the rules look further back than the observation does, as they do for repetitions. The
    /// conformance check then allows positions that look alike to play differently.
    pub fn with_history(self) -> Self {
        Self { has_history: true, ..self }
    }

    /// The same as one of a family of games that differ only in their board, so that a model of one can be the start
    /// of another.
    pub fn with_family(self, family: &'static str) -> Self {
        Self { family: Some(family), ..self }
    }

    /// The same with its own conventions in files. The default reads and writes transcripts, PGN and CSV.
    pub fn with_notation(self, notation: &'static dyn Notation) -> Self {
        Self { notation, ..self }
    }

    /// The same with this cap on moves, chance's included. A game that reaches it is
    /// [adjudicated](crate::GeneralGame::adjudicate).
    pub fn with_max_moves(self, max_moves: usize) -> Self {
        Self { max_moves, ..self }
    }

    /// The same with these symmetries of the board, the identity first. They leave flags and scalars as they are.
    pub fn with_symmetries(self, symmetries: &'static [Symmetry]) -> Self {
        Self { symmetries, ..self }
    }

    /// The same without the conformance check that suspects swapped returns if random games all end alike.
    pub fn with_one_sided_random_play(self) -> Self {
        Self { one_sided_random_play: true, ..self }
    }

    /// The same with its own default settings, as TOML with up to three tables: `[all]`, `[cpu]` and `[gpu]`.
    pub fn with_defaults(self, defaults: &'static str) -> Self {
        Self { defaults, ..self }
    }

    /// The same with these names and colours on the dashboard. The default is [`Look::STONES`] with a board, and
    /// [`Look::NUMBERED`] without.
    pub fn with_look(self, look: Look) -> Self {
        Self { look, ..self }
    }
}
