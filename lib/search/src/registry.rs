//! Finds a game by its name. This is where a game's type is left behind.

use std::{
    any::TypeId,
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use spar_games::{
    Action, Game, GameVisitor, GeneralGame, GeneralGameVisitor, Geometry, Position, Rules, SetupError,
    UnsupportedGame,
    definition::{Definition, DefinitionWithPanicContext, PanicContext, SizedState},
    general::{GeneralDefinition, is_in_python, split_options},
};

use crate::{
    Baseline, GameProfile, Interrupt, Rng, Search,
    backup::{Backup, Expectimax, Minimax},
    baselines,
    tree_search::TreeSearch,
    tree_size,
};

/// Sets a game up with options, which are `KEY=VALUE,...` or empty.
type SetUp = fn(&str) -> Result<GameKind, SetupError>;

/// Finds a game whose rules run in Python, among those that this host's user has named. The name may come from a
/// server or a model file, so it must never be taken for the place of code to run.
pub type PythonGames = fn(&str) -> Result<GameKind, String>;

/// A game's rules, with the search and the baselines that were compiled for its type of state.
#[derive(Clone, Copy, Debug)]
pub struct GameKind {
    /// The game's facts, positions and solver.
    pub rules: Rules,
    new_search: fn(&Rules) -> Box<dyn Search>,
    profile: fn(&Rules) -> GameProfile,
    bytes_per_simulation: fn(&GameProfile) -> u64,
    baseline_move: fn(&Rules, Baseline, &Position, &mut Rng, Interrupt<'_>) -> Action,
    /// None if the game takes no options.
    set_up: Option<SetUp>,
}

impl GameKind {
    /// The entry for `G`, with a search of its own.
    pub fn of<G: Game>() -> Self {
        Self::compiled_with::<G, Minimax>(Rules::of::<G>())
    }

    /// The entry for any rules. All of these share one search, over boxed states, which allocates for each node.
    pub fn boxed(rules: Rules) -> Self {
        Self::compiled_for::<Position>(rules)
    }

    /// The entry for a general game with options, which are `KEY=VALUE,...` or empty.
    pub fn general<G: GeneralGame>(options: &str) -> Result<Self, SetupError> {
        Self::set_up_once(options, Self::general::<G>, || GeneralDefinition::<G>::new(options))
    }

    /// The same, where a panic names the position that caused it.
    fn general_with_panic_context<G: GeneralGame>(options: &str) -> Result<Self, SetupError> {
        let define = || GeneralDefinition::<G>::new(options).map(DefinitionWithPanicContext);
        Self::set_up_once(options, Self::general_with_panic_context::<G>, define)
    }

    /// Rules are never freed, so each definition with the same options is made only once in a process.
    fn set_up_once<D: Definition>(
        options: &str,
        set_up: SetUp,
        define: impl FnOnce() -> Result<D, SetupError>,
    ) -> Result<Self, SetupError> {
        static MADE: Mutex<BTreeMap<(TypeId, String), GameKind>> = Mutex::new(BTreeMap::new());
        let key = (TypeId::of::<D>(), options.to_owned());
        let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&game) = made.get(&key) {
            return Ok(game);
        }
        let rules = Rules::new(define()?).map_err(|why| SetupError::new(why.to_string()))?;
        let game = Self { set_up: Some(set_up), ..Self::compiled_for::<D::State>(rules) };
        made.insert(key, game);
        Ok(game)
    }

    /// The entry for rules whose positions downcast to `S`, with a search that is compiled for that type.
    #[doc(hidden)]
    pub fn compiled_for<S: SizedState>(rules: Rules) -> Self {
        if rules.is_minimax() {
            Self::compiled_with::<S, Minimax>(rules)
        } else {
            Self::compiled_with::<S, Expectimax>(rules)
        }
    }

    fn compiled_with<S: SizedState, B: Backup<S>>(rules: Rules) -> Self {
        Self {
            rules,
            new_search: |rules| Box::new(TreeSearch::<S, B>::new(rules)),
            profile: GameProfile::measure::<S>,
            bytes_per_simulation: tree_size::bytes_per_simulation::<S, B>,
            baseline_move: baselines::choose::<S>,
            set_up: None,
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
        (self.new_search)(&self.rules)
    }

    /// About how many bytes one search's tree takes after this many simulations, at the stage of the game that has the
    /// most moves. It plays a few random games to find out, so call it once and not for each move.
    #[doc(hidden)]
    pub fn estimate_tree_bytes(&self, simulations: u32) -> u64 {
        (u64::from(simulations) + 1) * self.bytes_per_simulation(&self.profile())
    }

    /// The game's branching and length. It plays a few random games to find out.
    #[doc(hidden)]
    pub fn profile(&self) -> GameProfile {
        (self.profile)(&self.rules)
    }

    /// About how many bytes a simulation adds to a search's tree, given the game's own [`profile`](Self::profile).
    #[doc(hidden)]
    pub fn bytes_per_simulation(&self, profile: &GameProfile) -> u64 {
        (self.bytes_per_simulation)(profile)
    }
}

const BUILTIN_NAMESAKE: &str = "the built-in one, which this program replaces; open it with spar itself";
const OWN_NAMESAKE: &str = "not the built-in one; open it with the program that made it";

/// Why a name, with its options, gives no game.
#[derive(Debug, thiserror::Error)]
pub enum UnknownGame {
    /// No registered game has the name.
    #[error("unknown game {name:?}; the games are {}", known.join(", "))]
    Name {
        /// The name, without its options.
        name: String,
        /// The names that would do.
        known: Vec<&'static str>,
    },
    /// The game refuses the options.
    #[error("{0}: {1}")]
    Options(&'static str, SetupError),
    /// A model is of a user's game and this program has the built-in one of that name, or the other way round.
    #[error("it is of another game that is also called {name}: {}", if *is_builtin { BUILTIN_NAMESAKE } else { OWN_NAMESAKE })]
    Namesake {
        /// The name that they share.
        name: &'static str,
        /// Whether the model's game is the built-in one.
        is_builtin: bool,
    },
    /// The game's rules run in Python, and cannot be had.
    #[error("{0}")]
    Python(String),
}

/// The games that a program knows.
#[derive(Clone, Debug)]
pub struct Registry {
    /// The default comes first.
    games: Vec<GameKind>,
    python: Option<PythonGames>,
    /// Whether it has been narrowed to one game.
    is_narrowed: bool,
}

impl Registry {
    /// The built-in games.
    pub fn builtin() -> Self {
        let mut registry = Self { games: Vec::new(), python: None, is_narrowed: false };
        spar_games::visit_builtin(&mut registry);
        spar_games::visit_builtin_general(&mut registry);
        registry
    }

    /// With one more game, which becomes the default and replaces any of the same name. A panic in it names the
    /// position.
    #[must_use]
    pub fn with<G: Game>(self) -> Self {
        self.with_default(GameKind::compiled_with::<PanicContext<G>, Minimax>(
            Rules::with_panic_context::<G>(),
        ))
    }

    /// Like [`with`](Self::with), for a [`GeneralGame`].
    ///
    /// # Panics
    /// If the game cannot be set up with its default options.
    #[must_use]
    pub fn with_general<G: GeneralGame>(self) -> Self {
        let game = GameKind::general_with_panic_context::<G>("");
        self.with_default(game.unwrap_or_else(|why| panic!("{}: {why}", G::NAME)))
    }

    /// With one more game, made at run time, which becomes the default and replaces any of the same name.
    #[doc(hidden)]
    pub fn with_definition(self, definition: impl Definition) -> Result<Self, UnsupportedGame> {
        Ok(self.with_default(GameKind::boxed(Rules::new(definition)?)))
    }

    /// With the games of a Python interpreter.
    #[doc(hidden)]
    #[must_use]
    pub fn with_python(self, python: PythonGames) -> Self {
        Self { python: Some(python), ..self }
    }

    fn with_default(mut self, game: GameKind) -> Self {
        self.games.retain(|other| other.rules.name != game.rules.name);
        self.games.insert(0, game);
        self
    }

    /// The game that is meant where none is named.
    #[doc(hidden)]
    pub fn default_game(&self) -> GameKind {
        self.games[0]
    }

    /// The game of this name, which may be followed by options: `NAME,KEY=VALUE,...`.
    #[doc(hidden)]
    pub fn get(&self, name: &str) -> Result<GameKind, UnknownGame> {
        let find = |name: &str| self.games.iter().find(|game| game.rules.name == name).copied();
        if let Some(game) = find(name) {
            return Ok(game);
        }
        if is_in_python(name) {
            return self.python_game(name);
        }
        let (name, options) = split_options(name);
        let game = find(name)
            .ok_or_else(|| UnknownGame::Name { name: name.to_owned(), known: self.names().collect() })?;
        let set_up = game.set_up.ok_or(SetupError::new("it takes no options"));
        set_up.and_then(|set_up| set_up(options)).map_err(|why| UnknownGame::Options(game.rules.name, why))
    }

    /// The same for the game of a model, which has this geometry. That tells a user's game from a built-in one of its name.
    #[doc(hidden)]
    pub fn get_for_model(&self, name: &str, geometry: Geometry) -> Result<GameKind, UnknownGame> {
        let game = self.get(name)?;
        let own = game.rules.geometry;
        if own != geometry
            && let Ok(builtin) = Self::builtin().get(name)
            && [own, geometry].contains(&builtin.rules.geometry)
        {
            return Err(UnknownGame::Namesake {
                name: game.rules.name,
                is_builtin: builtin.rules.geometry == geometry,
            });
        }
        Ok(game)
    }

    fn python_game(&self, name: &str) -> Result<GameKind, UnknownGame> {
        let is_other = |game: &GameKind| split_options(game.rules.name).0 != split_options(name).0;
        if self.is_narrowed && self.games.iter().all(is_other) {
            return Err(UnknownGame::Name { name: name.to_owned(), known: self.names().collect() });
        }
        let Some(python) = self.python else {
            return Err(UnknownGame::Python(format!(
                "the game {name:?} needs Python; use the commands that `pip install sparzero` installs"
            )));
        };
        python(name).map_err(UnknownGame::Python)
    }

    /// A registry of just the game of this name.
    #[doc(hidden)]
    pub fn only(&self, name: &str) -> Result<Self, UnknownGame> {
        Ok(Self { python: self.python, ..Self::of(self.get(name)?) })
    }

    /// A registry of just this game.
    #[doc(hidden)]
    pub fn of(game: GameKind) -> Self {
        Self { games: vec![game], python: None, is_narrowed: true }
    }

    /// Every game.
    #[doc(hidden)]
    pub fn games(&self) -> impl Iterator<Item = &GameKind> {
        self.games.iter()
    }

    /// Every game's name.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.games.iter().map(|game| game.rules.name)
    }
}

impl GameVisitor for Registry {
    fn visit<G: Game>(&mut self) {
        self.games.push(GameKind::of::<G>());
    }
}

impl GeneralGameVisitor for Registry {
    fn visit<G: GeneralGame>(&mut self) {
        self.games.push(GameKind::general::<G>("").expect("a built-in game's default options are valid"));
    }
}
