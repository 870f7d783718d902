//! A game's definition with its type erased, for everything outside the search's hot loop.

use std::fmt;

use spar_encoding::{Geometry, ReturnRange};

use crate::{
    Action, Game, Goal, Look, Patience, Player, Position, Solver, Symmetry,
    conformance::{self, Violation},
    definition::{Definition, DefinitionWithPanicContext, GameDefinition, Spec},
    notation::{Format, Notation},
};

/// The evaluation cache hashes a position under this many symmetries at most.
const MAX_SYMMETRIES: usize = 8;

/// A [`Definition`] whose states are boxed.
trait DynDefinition: Sync {
    fn dyn_spec(&self) -> Spec;
    fn boxed_start(&self) -> Position;
    fn dyn_starts_alike(&self) -> bool;
    fn boxed_position(&self, text: &str) -> Result<Position, String>;
    fn dyn_transform_action(&self, action: Action, symmetry: Symmetry) -> Action;
    fn dyn_training_start(&self, seed: u64) -> Option<String>;
    fn dyn_solver(&self) -> Option<Box<dyn Solver>>;
    fn check(&self, games: usize) -> Result<(), Violation>;
}

impl<D: Definition> DynDefinition for D {
    fn dyn_spec(&self) -> Spec {
        self.spec()
    }

    fn boxed_start(&self) -> Position {
        Position::new(self.start())
    }

    fn dyn_starts_alike(&self) -> bool {
        self.starts_alike()
    }

    fn boxed_position(&self, text: &str) -> Result<Position, String> {
        self.parse_position(text).map(Position::new)
    }

    fn dyn_transform_action(&self, action: Action, symmetry: Symmetry) -> Action {
        self.transform_action(action, symmetry)
    }

    fn dyn_training_start(&self, seed: u64) -> Option<String> {
        self.training_start(seed)
    }

    fn dyn_solver(&self) -> Option<Box<dyn Solver>> {
        self.solver()
    }

    fn check(&self, games: usize) -> Result<(), Violation> {
        conformance::check_definition(self, games)
    }
}

/// Any game as a [`Definition`] of boxed states, so that code for all games is compiled once.
pub(crate) struct BoxedDefinition(&'static dyn DynDefinition);

impl Definition for BoxedDefinition {
    type State = Position;

    fn spec(&self) -> Spec {
        self.0.dyn_spec()
    }

    fn start(&self) -> Position {
        self.0.boxed_start()
    }

    fn starts_alike(&self) -> bool {
        self.0.dyn_starts_alike()
    }

    fn parse_position(&self, text: &str) -> Result<Position, String> {
        self.0.boxed_position(text)
    }

    fn training_start(&self, seed: u64) -> Option<String> {
        self.0.dyn_training_start(seed)
    }

    fn transform_action(&self, action: Action, symmetry: Symmetry) -> Action {
        self.0.dyn_transform_action(action, symmetry)
    }
}

/// Why a definition cannot be used. A [`Game`] with one of these faults does not compile.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnsupportedGame {
    /// The board, the planes or the action space is too large, or empty.
    #[error("{0}: its sizes are beyond the limits that Geometry::is_supported states")]
    Geometry(&'static str),
    /// It lists no symmetry, or too many.
    #[error("{0}: it must list one to eight symmetries, the identity first")]
    Symmetries(&'static str),
}

/// A handle on a game that is cheap to copy: its facts, and a way to its positions and its solver.
#[derive(Clone, Copy)]
pub struct Rules {
    /// The name in `--game`, in configs and in model files, with any options that differ from their defaults.
    pub name: &'static str,
    /// Games of one family differ only in their board.
    pub family: &'static str,
    /// The game's default settings, as TOML. See [`Game::DEFAULTS`].
    pub defaults: &'static str,
    /// The board, the input planes and the action space.
    pub geometry: Geometry,
    /// No game lasts more moves than this.
    pub max_moves: usize,
    /// Whether it may be chance's turn.
    pub has_chance: bool,
    /// Whether it is written as a [`GeneralGame`](crate::GeneralGame).
    pub is_general: bool,
    /// The symmetries of the rules, the identity first.
    pub symmetries: &'static [Symmetry],
    /// How the dashboard draws it.
    pub look: Look,
    /// How its games and positions are written in files.
    pub notation: &'static dyn Notation,
    /// The scale of [`Position::margin`].
    pub typical_margin: f32,
    /// Whether its moves are computed many at a time.
    #[doc(hidden)]
    pub is_batched: bool,
    definition: &'static dyn DynDefinition,
}

impl Rules {
    /// The rules of `G`.
    pub fn of<G: Game>() -> Self {
        const { assert_supported::<G>() };
        Self::leak(GameDefinition::<G>::NEW)
    }

    /// The rules of `G`, where a panic names the position that caused it. Its states are
    /// [`PanicContext<G>`](crate::definition::PanicContext).
    pub fn with_panic_context<G: Game>() -> Self {
        const { assert_supported::<G>() };
        Self::leak(DefinitionWithPanicContext(GameDefinition::<G>::NEW))
    }

    /// The rules of a game that is made at run time. The definition is never freed, so call this once for each game.
    pub fn new(definition: impl Definition) -> Result<Self, UnsupportedGame> {
        let spec = definition.spec();
        if !spec.geometry.is_supported() {
            return Err(UnsupportedGame::Geometry(spec.name));
        }
        if spec.symmetries.is_empty() || spec.symmetries.len() > MAX_SYMMETRIES {
            return Err(UnsupportedGame::Symmetries(spec.name));
        }
        Ok(Self::leak(definition))
    }

    /// The definition of a [`Game`] has no size, so leaking it allocates nothing.
    fn leak(definition: impl Definition) -> Self {
        let spec = definition.spec();
        Self {
            name: spec.name,
            family: spec.family,
            defaults: spec.defaults,
            geometry: spec.geometry,
            max_moves: spec.max_moves,
            has_chance: spec.has_chance,
            is_general: spec.is_general,
            symmetries: spec.symmetries,
            look: spec.look,
            notation: spec.notation,
            typical_margin: spec.typical_margin,
            is_batched: spec.is_batched,
            definition: Box::leak(Box::new(definition)),
        }
    }

    /// The number of seats.
    pub fn players(&self) -> usize {
        self.geometry.players
    }

    /// Whether two players win, draw or lose, without chance. [`Player`](crate::Player) and
    /// [`Outcome`](crate::Outcome) then say all that there is to say, and the search backs up a single value.
    pub fn is_minimax(&self) -> bool {
        self.geometry.returns == ReturnRange::WinDrawLoss && !self.geometry.has_points && !self.has_chance
    }

    /// Whether its rules run in Python.
    pub fn is_in_python(&self) -> bool {
        spar_encoding::is_in_python(self.name)
    }

    /// A position from a general game's own text for it.
    pub fn parse_position(&self, text: &str) -> Result<Position, String> {
        self.definition.boxed_position(text)
    }

    /// The text of another start for a training game, given a random number. None keeps the usual start.
    #[doc(hidden)]
    pub fn training_start(&self, seed: u64) -> Option<String> {
        self.definition.dyn_training_start(seed)
    }

    /// Whether these are the rules of `G`. The name does not say, since a user's game may take a built-in one's.
    pub fn is<G: Game>(&self) -> bool {
        self.start().downcast::<G>().is_some()
    }

    /// Whether a format, such as GGF, is one of this game's own.
    pub fn has_format(&self, format: Format) -> bool {
        self.notation.formats().iter().any(|own| own.format() == format)
    }

    /// What engine protocols, such as GTP, call the game.
    pub fn protocol_name(&self) -> &'static str {
        self.notation.protocol_name().unwrap_or(self.name)
    }

    /// The starting position.
    pub fn start(&self) -> Position {
        self.definition.boxed_start()
    }

    /// An exact solver, if the game has one.
    pub fn solver(&self) -> Option<Box<dyn Solver>> {
        self.definition.dyn_solver()
    }

    /// By how much the first player has won a finished game of two: the game's own margin, or else its solver's score.
    pub fn final_margin(&self, end: &Position) -> Option<f32> {
        let by_solver = || {
            let score = self.solver()?.solve(end, Goal::Score, &mut Patience::endless())?.score;
            Some(score.abs() as f32 * end.outcome()?.value_for(Player::First))
        };
        end.outcome().and_then(|_| end.margin().or_else(by_solver))
    }

    /// Whether files name its players by their sides and number its moves in pairs, and not by seats and turns.
    pub fn has_two_sides(&self) -> bool {
        !self.is_general || self.notation.has_two_sides()
    }

    /// Runs [`conformance::check`] or [`conformance::check_general`] on this many random games.
    pub fn check(&self, games: usize) -> Result<(), Violation> {
        if self.is_general {
            conformance::check_boxed(&BoxedDefinition(self.definition), games)
        } else {
            self.definition.check(games)
        }
    }

    /// An action seen through a symmetry.
    pub fn transform_action(&self, action: Action, symmetry: Symmetry) -> Action {
        self.definition.dyn_transform_action(action, symmetry)
    }
}

const fn assert_supported<G: Game>() {
    assert!(G::GEOMETRY.is_supported(), "GEOMETRY is beyond the limits that Geometry::is_supported states");
    assert!(
        G::GEOMETRY.is_classic(),
        "a Game has only bit planes, and actions on its board; write a GeneralGame"
    );
    assert!(
        matches!(G::SYMMETRIES.len(), 1..=MAX_SYMMETRIES),
        "SYMMETRIES must list one to eight, the identity first"
    );
}

impl fmt::Debug for Rules {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Rules")
            .field("name", &self.name)
            .field("geometry", &self.geometry)
            .finish_non_exhaustive()
    }
}
