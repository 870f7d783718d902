//! Games with their type erased, for everything outside the search's hot loop.

use std::any::Any;

use spar_encoding::{Batch, Geometry};

use crate::{
    Action, Footprint, Game, Look, Outcome, Player, Solver, Symmetry, Watched,
    conformance::{self, Violation},
};

/// What holds for every position of a game. The fields mirror the constants of [`Game`].
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// See [`Game::NAME`].
    pub name: &'static str,
    /// See [`Game::FAMILY`].
    pub family: &'static str,
    /// See [`Game::DEFAULTS`].
    pub defaults: &'static str,
    /// See [`Game::GEOMETRY`].
    pub geometry: Geometry,
    /// See [`Game::MAX_MOVES`].
    pub max_moves: usize,
    /// See [`Game::SYMMETRIES`].
    pub symmetries: &'static [Symmetry],
    /// See [`Game::LOOK`].
    pub look: Look,
    start: fn() -> Position,
    solver: fn() -> Option<Box<dyn Solver>>,
    transform_action: fn(Action, Symmetry) -> Action,
    check: fn(usize) -> Result<(), Violation>,
}

impl Rules {
    /// The rules of `G`.
    pub fn of<G: Game>() -> Self {
        Self {
            name: G::NAME,
            family: G::FAMILY,
            defaults: G::DEFAULTS,
            geometry: G::GEOMETRY,
            max_moves: G::MAX_MOVES,
            symmetries: G::SYMMETRIES,
            look: G::LOOK,
            start: || Position::new(G::start()),
            transform_action: G::transform_action,
            solver: G::solver,
            check: conformance::check::<G>,
        }
    }

    /// The starting position.
    pub fn start(&self) -> Position {
        (self.start)()
    }

    /// See [`Game::solver`].
    pub fn solver(&self) -> Option<Box<dyn Solver>> {
        (self.solver)()
    }

    /// See [`conformance::check`].
    pub fn check(&self, games: usize) -> Result<(), Violation> {
        (self.check)(games)
    }

    /// See [`Game::transform_action`].
    pub fn transform_action(&self, action: Action, symmetry: Symmetry) -> Action {
        (self.transform_action)(action, symmetry)
    }
}

/// The object-safe part of [`Game`].
trait Erased: Any + Send + Sync {
    fn boxed(&self) -> Box<dyn Erased>;
    fn mover(&self) -> Player;
    fn result(&self) -> Option<Outcome>;
    fn nth_action(&self, n: usize) -> Option<Action>;
    fn action_count(&self) -> usize;
    fn play_if_legal(&mut self, action: Action) -> bool;
    fn append_to(&self, batch: &mut Batch);
    fn piece(&self, square: usize) -> Option<Player>;
    fn name_of(&self, action: Action) -> String;
    fn footprint_of(&self, action: Action) -> Footprint;
}

impl<G: Game> Erased for G {
    fn boxed(&self) -> Box<dyn Erased> {
        Box::new(self.clone())
    }

    fn mover(&self) -> Player {
        self.to_move()
    }

    fn result(&self) -> Option<Outcome> {
        self.outcome()
    }

    fn nth_action(&self, n: usize) -> Option<Action> {
        self.legal_actions().nth(n)
    }

    fn action_count(&self) -> usize {
        self.legal_actions().count()
    }

    fn play_if_legal(&mut self, action: Action) -> bool {
        let legal = self.legal_actions().any(|legal| legal == action);
        if legal {
            self.play(action);
        }
        legal
    }

    fn append_to(&self, batch: &mut Batch) {
        self.encode(batch);
    }

    fn piece(&self, square: usize) -> Option<Player> {
        self.owner(square)
    }

    fn name_of(&self, action: Action) -> String {
        self.action_name(action)
    }

    fn footprint_of(&self, action: Action) -> Footprint {
        self.footprint(action)
    }
}

/// A position of any game. Unlike [`Game`], it checks the moves that it is given.
pub struct Position(Box<dyn Erased>);

impl Clone for Position {
    fn clone(&self) -> Self {
        Self(self.0.boxed())
    }
}

impl Position {
    /// Erases the type of a position.
    pub fn new(game: impl Game) -> Self {
        Self(Box::new(game))
    }

    /// The position under its own type, if that is `G`.
    pub fn downcast<G: Game>(&self) -> Option<&G> {
        let erased = &*self.0 as &dyn Any;
        erased.downcast_ref().or_else(|| erased.downcast_ref().map(Watched::inner))
    }

    /// See [`Game::to_move`].
    pub fn to_move(&self) -> Player {
        self.0.mover()
    }

    /// See [`Game::outcome`].
    pub fn outcome(&self) -> Option<Outcome> {
        self.0.result()
    }

    /// The legal actions, ascending.
    pub fn legal_actions(&self) -> impl Iterator<Item = Action> {
        (0..).map_while(|n| self.0.nth_action(n))
    }

    /// Plays a uniformly random action and returns it, unless the game is over.
    pub fn play_random(&mut self, rng: &mut impl rand::RngExt) -> Option<Action> {
        let action = self.0.nth_action(rng.random_range(0..self.0.action_count().max(1)))?;
        self.play(action).then_some(action)
    }

    /// For openings: draws a random action, and plays it only if the game goes on afterwards.
    pub fn play_random_unless_final(&mut self, rng: &mut impl rand::RngExt) -> Option<Action> {
        let mut next = self.clone();
        let action = next.play_random(rng).filter(|_| next.outcome().is_none())?;
        *self = next;
        Some(action)
    }

    /// Plays an action if it is legal, and says whether it was.
    #[must_use]
    pub fn play(&mut self, action: Action) -> bool {
        self.0.play_if_legal(action)
    }

    /// See [`Game::encode`].
    pub fn encode(&self, batch: &mut Batch) {
        self.0.append_to(batch);
    }

    /// See [`Game::owner`].
    pub fn owner(&self, square: usize) -> Option<Player> {
        self.0.piece(square)
    }

    /// See [`Game::action_name`].
    pub fn action_name(&self, action: Action) -> String {
        self.0.name_of(action)
    }

    /// See [`Game::footprint`].
    pub fn footprint(&self, action: Action) -> Footprint {
        self.0.footprint_of(action)
    }

    /// The legal action with this name, in either case.
    pub fn parse_action(&self, name: &str) -> Option<Action> {
        self.legal_actions().find(|&action| self.action_name(action).eq_ignore_ascii_case(name))
    }
}
