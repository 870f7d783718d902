//! Finds a game by its name. This is where a game's type is left behind.

use spar_games::{
    Action, Game, GameVisitor, Geometry, Position, Rules, UnsupportedGame,
    definition::{Definition, PanicContext, SizedState},
};

use crate::{Baseline, Interrupt, Rng, Search, baselines, tree_search::TreeSearch, tree_size};

/// A game's rules, with the search and the baselines that were compiled for its type of state.
#[derive(Clone, Copy, Debug)]
pub struct GameKind {
    /// The game's facts, positions and solver.
    pub rules: Rules,
    new_search: fn(Geometry) -> Box<dyn Search>,
    estimate_tree_bytes: fn(&Rules, u32) -> u64,
    baseline_move: fn(&Rules, Baseline, &Position, &mut Rng, Interrupt<'_>) -> Action,
}

impl GameKind {
    /// The entry for `G`, with a search of its own.
    pub fn of<G: Game>() -> Self {
        Self::compiled_for::<G>(Rules::of::<G>())
    }

    /// The entry for any rules. All of these share one search, over boxed states, which allocates for each node.
    pub fn boxed(rules: Rules) -> Self {
        Self::compiled_for::<Position>(rules)
    }

    /// The positions of `rules` must downcast to `S`.
    fn compiled_for<S: SizedState>(rules: Rules) -> Self {
        Self {
            rules,
            new_search: |geometry| Box::new(TreeSearch::<S>::new(geometry)),
            estimate_tree_bytes: tree_size::estimate::<S>,
            baseline_move: baselines::choose::<S>,
        }
    }

    /// A baseline's move in an unfinished position of this game. If `interrupt` says so, it is any legal move.
    pub fn baseline_move(
        &self,
        baseline: Baseline,
        position: &Position,
        rng: &mut Rng,
        interrupt: Interrupt<'_>,
    ) -> Action {
        (self.baseline_move)(&self.rules, baseline, position, rng, interrupt)
    }

    /// A search, to be reused for many moves.
    pub fn new_search(&self) -> Box<dyn Search> {
        (self.new_search)(self.rules.geometry)
    }

    /// About how many bytes one search's tree takes after this many simulations, at the stage of the game that has the
    /// most moves. It plays a few random games to find out, so call it once and not for each move.
    #[doc(hidden)]
    pub fn estimate_tree_bytes(&self, simulations: u32) -> u64 {
        (self.estimate_tree_bytes)(&self.rules, simulations)
    }
}

/// A name that no registered game has.
#[derive(Debug, thiserror::Error)]
#[error("unknown game {name:?}; the games are {}", known.join(", "))]
pub struct UnknownGame {
    name: String,
    known: Vec<&'static str>,
}

/// The games that a program knows.
#[derive(Clone, Debug)]
pub struct Registry(Vec<GameKind>);

impl Registry {
    /// The built-in games.
    pub fn builtin() -> Self {
        let mut registry = Self(Vec::new());
        spar_games::visit_builtin(&mut registry);
        registry
    }

    /// With one more game, which becomes the default and replaces any of the same name. A panic in it names the
    /// position.
    #[must_use]
    pub fn with<G: Game>(self) -> Self {
        self.with_default(GameKind::compiled_for::<PanicContext<G>>(Rules::with_panic_context::<G>()))
    }

    /// With one more game, made at run time, which becomes the default and replaces any of the same name.
    #[doc(hidden)]
    pub fn with_definition(self, definition: impl Definition) -> Result<Self, UnsupportedGame> {
        Ok(self.with_default(GameKind::boxed(Rules::new(definition)?)))
    }

    fn with_default(mut self, game: GameKind) -> Self {
        self.0.retain(|other| other.rules.name != game.rules.name);
        self.0.insert(0, game);
        self
    }

    /// The game that is meant where none is named.
    #[doc(hidden)]
    pub fn default_game(&self) -> GameKind {
        self.0[0]
    }

    /// The game of this name.
    #[doc(hidden)]
    pub fn get(&self, name: &str) -> Result<GameKind, UnknownGame> {
        let found = self.0.iter().find(|game| game.rules.name == name).copied();
        found.ok_or_else(|| UnknownGame { name: name.to_owned(), known: self.names().collect() })
    }

    /// A registry of just the game of this name.
    #[doc(hidden)]
    pub fn only(&self, name: &str) -> Result<Self, UnknownGame> {
        self.get(name).map(Self::of)
    }

    /// A registry of just this game.
    #[doc(hidden)]
    pub fn of(game: GameKind) -> Self {
        Self(vec![game])
    }

    /// Every game.
    #[doc(hidden)]
    pub fn games(&self) -> impl Iterator<Item = &GameKind> {
        self.0.iter()
    }

    /// Every game's name.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|game| game.rules.name)
    }
}

impl GameVisitor for Registry {
    fn visit<G: Game>(&mut self) {
        self.0.push(GameKind::of::<G>());
    }
}
