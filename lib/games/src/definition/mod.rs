//! A game as a value: a [`Definition`] for what holds in every position, and a [`State`] for one position.
//!
//! Both have instance methods only, so a game can be made at run time and take options, such as a board's size. The
//! search, the baselines and the conformance check are generic over this pair. Every [`Game`](crate::Game) and
//! [`GeneralGame`](crate::GeneralGame) is adapted to it, and is compiled for its own type. Games made at run time all share the code compiled for
//! [`Position`](crate::Position), a boxed state.
//!
//! [`State`] repeats the method names of `Game`, so import only one of the two where a type has both.

mod adapter;
mod panic_context;

use std::{any::Any, fmt::Debug, hash::Hash};

pub(crate) use adapter::GameDefinition;
pub use panic_context::{DefinitionWithPanicContext, PanicContext, panic_message};
use rand::{RngExt, seq::IteratorRandom};
use spar_encoding::{Batch, Geometry, bits};

pub use crate::action::{default_action_name, default_footprint, default_transform_action};
use crate::{
    Action, ChanceOutcomes, Footprint, Look, Outcome, Picture, Player, Returns, Solver, Symmetry, Turn,
    notation::{Notation, PlainNotation},
    outcome_at,
};

/// The facts of a game. Each field means what the constant of the same name does in [`Game`](crate::Game).
///
/// A game made at run time leaks its names, once, to make them `'static`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Spec {
    /// The name in `--game`, in configs and in model files. Different options need different names.
    pub name: &'static str,
    /// Games of one family differ only in their board.
    pub family: &'static str,
    /// The board, the input planes and the action space.
    pub geometry: Geometry,
    /// No game lasts more moves than this.
    pub max_moves: usize,
    /// Whether it may be chance's turn.
    pub has_chance: bool,
    /// Whether it is written as a [`GeneralGame`](crate::GeneralGame), and so adjudicated at `max_moves`.
    pub is_general: bool,
    /// Whether its moves are computed many at a time. See [`State::is_ready`].
    pub is_batched: bool,
    /// Whether its rules look further back than its observation does.
    pub has_history: bool,
    /// The scale of [`State::margin`].
    pub typical_margin: f32,
    /// The symmetries of the rules, the identity first.
    pub symmetries: &'static [Symmetry],
    /// Turns off the conformance check for results that are given to the wrong side.
    pub one_sided_random_play: bool,
    /// The game's default settings, as TOML.
    pub defaults: &'static str,
    /// How the dashboard draws it.
    pub look: Look,
    /// How its games and positions are written in files.
    pub notation: &'static dyn Notation,
}

impl Spec {
    /// A spec whose other fields have the defaults of [`Game`](crate::Game).
    pub const fn new(name: &'static str, geometry: Geometry, max_moves: usize) -> Self {
        Self {
            name,
            family: name,
            geometry,
            max_moves,
            has_chance: false,
            is_general: false,
            is_batched: false,
            has_history: false,
            typical_margin: 1.0,
            symmetries: &[Symmetry::IDENTITY],
            one_sided_random_play: false,
            defaults: "",
            look: Look::STONES,
            notation: &PlainNotation,
        }
    }
}

/// A game, with its options.
pub trait Definition: Send + Sync + 'static {
    /// The type of its positions.
    type State: SizedState;

    /// Its facts, which must be the same at each call.
    fn spec(&self) -> Spec;

    /// The starting position.
    fn start(&self) -> Self::State;

    /// Whether setting the game up once more gives the same start.
    fn starts_alike(&self) -> bool {
        true
    }

    /// A position from the game's own text for it.
    fn parse_position(&self, _text: &str) -> Result<Self::State, String> {
        Err("this game has no notation for positions".into())
    }

    /// The text of another start for a training game, given a random number.
    fn training_start(&self, _seed: u64) -> Option<String> {
        None
    }

    /// An action seen through a symmetry. Override it if an action's plane stands for a direction.
    fn transform_action(&self, action: Action, symmetry: Symmetry) -> Action {
        default_transform_action(action, symmetry, self.spec().geometry)
    }

    /// An exact solver, if the game has one.
    fn solver(&self) -> Option<Box<dyn Solver>> {
        None
    }
}

/// A position. Each method has the contract of its namesake in [`Game`](crate::Game), or in
/// [`GeneralGame`](crate::GeneralGame). The methods that only the latter has default to two players and no chance.
pub trait State: Any + Debug + Send + Sync {
    /// Whose turn it is.
    fn to_move(&self) -> Player;

    /// The result, once the game is over.
    fn outcome(&self) -> Option<Outcome>;

    /// The legal actions in ascending order. On chance's turn, its outcomes.
    fn legal_actions(&self) -> impl Iterator<Item = Action>
    where
        Self: Sized;

    /// Plays a legal action.
    fn play(&mut self, action: Action);

    /// Sets the bits of the zeroed input planes, `[planes, plane_words]`, from the side of the player to move.
    fn write_planes(&self, planes: &mut [u64]);

    /// Whose piece is on a square.
    fn owner(&self, square: usize) -> Option<Player>;

    /// This position seen through one of the game's symmetries.
    fn transformed(&self, symmetry: Symmetry) -> Self
    where
        Self: Sized;

    /// What people call a legal action here. [`default_action_name`] names it after its square.
    fn action_name(&self, action: Action) -> String;

    /// Where a legal action lies on the board. [`default_footprint`] suits games that place pieces.
    fn footprint(&self, action: Action) -> Footprint;

    /// The pieces of the player to move, minus the opponent's.
    fn material(&self) -> i32;

    /// A cheap evaluation for the player to move, within ±100,000.
    fn heuristic(&self) -> i32 {
        self.material()
    }

    /// Who acts next.
    #[inline]
    fn turn(&self) -> Turn {
        if self.outcome().is_some() { Turn::Over } else { Turn::Seat(self.to_move().seat()) }
    }

    /// What each seat has earned so far. Without points along the way, that is nothing until the game is over.
    fn returns(&self) -> Returns {
        self.outcome().unwrap_or(Outcome::Draw).into()
    }

    /// Chance's outcomes on its turn, and otherwise none.
    fn chance_outcomes(&self) -> ChanceOutcomes {
        ChanceOutcomes::new()
    }

    /// Whether the cap on moves has ended the game, and not its rules.
    fn is_truncated(&self) -> bool {
        false
    }

    /// On chance's turn, the seat from whose side the network can value this position.
    fn afterstate_seat(&self) -> Option<usize> {
        None
    }

    /// The legal actions among which spar's own players choose, in ascending order.
    #[inline]
    fn candidate_actions(&self) -> impl Iterator<Item = Action>
    where
        Self: Sized,
    {
        self.legal_actions()
    }

    /// Sets a bit for each action to which the network is to give a logit. Those are the candidate actions.
    #[inline]
    fn write_legal_actions(&self, mask: &mut [u64])
    where
        Self: Sized,
    {
        // Internal iteration compiles nested iterators, such as Gomoku's rows, to plain loops.
        self.candidate_actions().for_each(|action| bits::set(mask, action.index()));
    }

    /// Which seat holds a square.
    fn owner_seat(&self, square: usize) -> Option<usize> {
        self.owner(square).map(Player::seat)
    }

    /// For which seat a square counts, if the game ends here.
    fn territory(&self, square: usize) -> Option<usize> {
        self.owner_seat(square)
    }

    /// By how much the first seat wins, if the game ends here.
    fn margin(&self) -> Option<f32> {
        None
    }

    /// Where the inputs put each square.
    fn view(&self) -> Symmetry {
        Symmetry::IDENTITY
    }

    /// Reopens a finished game, if people may play on from here.
    fn resume(&mut self) {}

    /// The text from which its game's definition would read it.
    fn position_text(&self) -> Option<String> {
        None
    }

    /// The returns that a general game itself would award if it were truncated here.
    fn adjudication(&self) -> Option<Returns> {
        None
    }

    /// A general game's guess at each seat's final return.
    fn heuristic_returns(&self) -> Option<Returns> {
        None
    }

    /// A general game's own text for people.
    fn text(&self) -> Option<String> {
        None
    }

    /// A general game's own drawing.
    fn picture(&self) -> Option<Picture> {
        None
    }

    /// Whether the last move has been computed. A batched game puts that off until it is first asked about the new
    /// position, and then computes all the moves that wait on that thread together.
    #[inline]
    fn is_ready(&self) -> bool {
        true
    }

    /// The state inside this one, if it is a wrapper. [`Position::downcast`](crate::Position::downcast) finds either.
    fn wrapped(&self) -> Option<&dyn Any> {
        None
    }
}

/// A [`State`] that can be copied, compared and hashed. These bounds stand apart so that `dyn State` is possible.
pub trait SizedState: State + Clone + Eq + Hash {}

impl<S: State + Clone + Eq + Hash> SizedState for S {}

/// The position after a legal action.
#[inline]
pub fn after<S: SizedState>(state: &S, action: Action) -> S {
    let mut next = state.clone();
    next.play(action);
    next
}

/// Appends a position to a batch: its planes, and its legal actions.
#[inline]
pub fn encode(state: &impl State, batch: &mut Batch) {
    let (planes, legal) = batch.push_blank();
    state.write_planes(planes);
    state.write_legal_actions(legal);
}

/// On chance's turn, an outcome drawn with its probability. It takes one number from `rng`, so two games with equal
/// generators get the same dice.
pub fn draw_outcome(state: &(impl State + ?Sized), rng: &mut impl RngExt) -> Action {
    let outcomes = state.chance_outcomes();
    outcomes[outcome_at(outcomes.iter().map(|&(_, probability)| probability), rng.random())].0
}

/// A uniformly random candidate, or on chance's turn a drawn outcome. None once the game is over.
pub fn random_action(state: &impl State, rng: &mut impl RngExt) -> Option<Action> {
    match state.turn() {
        Turn::Seat(_) => state.candidate_actions().choose(rng),
        Turn::Chance => Some(draw_outcome(state, rng)),
        Turn::Over => None,
    }
}
