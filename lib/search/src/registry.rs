//! Finds a game by its name. This is where a game's type is left behind.

use spar_games::{Action, Game, GameVisitor, Position, Rules, Watched};

use crate::{Baseline, Rng, Search, baselines, search::TreeSearch, tree_size};

/// A game's rules, with the search that was compiled for it.
#[derive(Clone, Copy, Debug)]
pub struct GameKind {
    /// The rules.
    pub rules: Rules,
    new_search: fn() -> Box<dyn Search>,
    estimate_tree_bytes: fn(u32) -> u64,
    baseline_move: fn(Baseline, &Position, &mut Rng, baselines::Interrupt<'_>) -> Action,
}

impl GameKind {
    /// The entry for `G`.
    pub fn of<G: Game>() -> Self {
        Self {
            rules: Rules::of::<G>(),
            baseline_move: baselines::choose::<G>,
            new_search: || Box::new(TreeSearch::<G>::new()),
            estimate_tree_bytes: tree_size::estimate::<G>,
        }
    }

    /// A baseline's move in an unfinished position of this game. If `interrupt` says so, it is any legal move.
    pub fn baseline_move(
        &self,
        baseline: Baseline,
        position: &Position,
        rng: &mut Rng,
        interrupt: &dyn Fn() -> bool,
    ) -> Action {
        (self.baseline_move)(baseline, position, rng, interrupt)
    }

    /// A search, to be reused for many moves.
    pub fn new_search(&self) -> Box<dyn Search> {
        (self.new_search)()
    }

    /// About how many bytes one search's tree takes after so many simulations, at the stage of the game that has the
    /// most moves. It plays a few random games to find out, so call it once and not for each move.
    #[doc(hidden)]
    pub fn estimate_tree_bytes(&self, simulations: u32) -> u64 {
        (self.estimate_tree_bytes)(simulations)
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
    pub fn with<G: Game>(mut self) -> Self {
        self.0.retain(|game| game.rules.name != G::NAME);
        self.0.insert(0, GameKind::of::<Watched<G>>());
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
