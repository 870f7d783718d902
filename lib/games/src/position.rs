//! A boxed state: a position of any game.

use std::{
    any::Any,
    fmt,
    hash::{Hash, Hasher},
};

use spar_encoding::Batch;

use crate::{
    Action, ChanceOutcomes, Footprint, Outcome, Picture, Player, Returns, Symmetry, Turn,
    definition::{self, SizedState, State},
};

/// What a box needs beyond `dyn State`: the operations that depend on the state's own type.
trait DynState: State {
    fn dyn_clone(&self) -> Box<dyn DynState>;
    fn dyn_eq(&self, other: &dyn Any) -> bool;
    fn dyn_hash(&self, hasher: &mut dyn Hasher);
    fn dyn_transformed(&self, symmetry: Symmetry) -> Box<dyn DynState>;
    fn collect_legal_actions(&self) -> Vec<Action>;
    fn collect_candidate_actions(&self) -> Vec<Action>;
    fn play_if_legal(&mut self, action: Action) -> bool;
    fn dyn_write_legal_actions(&self, mask: &mut [u64]);
}

impl<S: SizedState> DynState for S {
    fn dyn_clone(&self) -> Box<dyn DynState> {
        Box::new(self.clone())
    }

    fn dyn_eq(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }

    fn dyn_hash(&self, mut hasher: &mut dyn Hasher) {
        self.hash(&mut hasher);
    }

    fn dyn_transformed(&self, symmetry: Symmetry) -> Box<dyn DynState> {
        Box::new(self.transformed(symmetry))
    }

    fn collect_legal_actions(&self) -> Vec<Action> {
        let mut actions = Vec::with_capacity(32);
        actions.extend(self.legal_actions());
        actions
    }

    fn collect_candidate_actions(&self) -> Vec<Action> {
        let mut actions = Vec::with_capacity(32);
        actions.extend(self.candidate_actions());
        actions
    }

    fn play_if_legal(&mut self, action: Action) -> bool {
        let is_legal = self.legal_actions().any(|legal| legal == action);
        if is_legal {
            self.play(action);
        }
        is_legal
    }

    fn dyn_write_legal_actions(&self, mask: &mut [u64]) {
        self.write_legal_actions(mask);
    }
}

/// A position of any game. Unlike [`Game`](crate::Game), it checks the moves that it is given.
pub struct Position(Box<dyn DynState>);

impl Position {
    /// Boxes a position of a [`Game`](crate::Game), or any other state.
    pub fn new(state: impl SizedState) -> Self {
        Self(Box::new(state))
    }

    /// The position under its own type, if that is `S`. Asked for a `Position`, it gives itself.
    pub fn downcast<S: Any>(&self) -> Option<&S> {
        let boxed: &dyn Any = &*self.0;
        let itself: &dyn Any = self;
        boxed.downcast_ref().or_else(|| self.0.wrapped()?.downcast_ref()).or_else(|| itself.downcast_ref())
    }

    /// Who acts next.
    pub fn turn(&self) -> Turn {
        self.0.turn()
    }

    /// What each seat has earned so far. Without points along the way, that is nothing until the game is over.
    pub fn returns(&self) -> Returns {
        self.0.returns()
    }

    /// Chance's outcomes on its turn, ascending, with their probabilities. At any other time there are none.
    pub fn chance_outcomes(&self) -> impl Iterator<Item = (Action, f32)> + use<> {
        self.0.chance_outcomes().into_iter()
    }

    /// Whether the cap on moves has ended the game, and not its rules.
    pub fn is_truncated(&self) -> bool {
        self.0.is_truncated()
    }

    /// On chance's turn, the seat from whose side the network can value this position.
    pub fn afterstate_seat(&self) -> Option<usize> {
        self.0.afterstate_seat()
    }

    /// Which seat holds a square.
    pub fn owner_seat(&self, square: usize) -> Option<usize> {
        self.0.owner_seat(square)
    }

    /// For which seat a square counts, if the game ends here.
    pub fn territory(&self, square: usize) -> Option<usize> {
        self.0.territory(square)
    }

    /// By how much the first seat wins if the game ends here, in a game that has such a margin.
    pub fn margin(&self) -> Option<f32> {
        self.0.margin()
    }

    /// Where the network's inputs put each square.
    pub fn view(&self) -> Symmetry {
        self.0.view()
    }

    /// Reopens a finished game if people may play on from here, as after a draw that nobody has claimed.
    pub fn resume(&mut self) {
        self.0.resume();
    }

    /// The text from which [`Rules::parse_position`](crate::Rules::parse_position) reads it, if its game writes one.
    pub fn position_text(&self) -> Option<String> {
        self.0.position_text()
    }

    /// A general game's own text for people.
    pub fn text(&self) -> Option<String> {
        self.0.text()
    }

    /// A general game's own drawing.
    pub fn picture(&self) -> Option<Picture> {
        self.0.picture()
    }

    /// Whose turn it is, in a game of two players without chance. In any other, ask [`turn`](Self::turn).
    pub fn to_move(&self) -> Player {
        self.0.to_move()
    }

    /// The result, once the game is over. In a general game it is [`Returns::outcome`].
    pub fn outcome(&self) -> Option<Outcome> {
        self.0.outcome()
    }

    /// The legal actions, ascending. On chance's turn, its outcomes.
    pub fn legal_actions(&self) -> impl Iterator<Item = Action> {
        self.0.collect_legal_actions().into_iter()
    }

    /// The legal actions among which spar's own players choose, ascending. In most games that is all of them.
    pub fn candidate_actions(&self) -> impl Iterator<Item = Action> + use<> {
        self.0.collect_candidate_actions().into_iter()
    }

    /// Plays a uniformly random candidate, or draws chance's outcome, and returns it. None once the game is over.
    #[doc(hidden)]
    pub fn play_random(&mut self, rng: &mut impl rand::RngExt) -> Option<Action> {
        if let Some(outcome) = self.play_chance(rng) {
            return Some(outcome);
        }
        let actions = self.0.collect_candidate_actions();
        let action = *actions.get(rng.random_range(0..actions.len().max(1)))?;
        self.play(action).then_some(action)
    }

    /// If it is chance's turn, draws an outcome, plays it and returns it. Each draw takes one number from `dice`, so
    /// two games with equal generators get the same dice.
    pub fn play_chance(&mut self, dice: &mut impl rand::RngExt) -> Option<Action> {
        if self.turn() != Turn::Chance {
            return None;
        }
        let outcome = definition::draw_outcome(&*self.0, dice);
        self.0.play(outcome);
        Some(outcome)
    }

    /// Plays up to `moves` random actions, and returns them with chance's outcomes between them. It stops short of
    /// an action that would end the game, but chance may end it.
    #[doc(hidden)]
    pub fn play_opening(&mut self, mut moves: usize, rng: &mut impl rand::RngExt) -> Vec<Action> {
        let mut played = Vec::new();
        while moves > 0 {
            if let Some(outcome) = self.play_chance(rng) {
                played.push(outcome);
                continue;
            }
            moves -= 1;
            let mut next = self.clone();
            let Some(action) = next.play_random(rng) else { break };
            if next.outcome().is_some() {
                break;
            }
            *self = next;
            played.push(action);
        }
        played
    }

    /// Plays an action if it is legal, and says whether it was.
    #[must_use]
    pub fn play(&mut self, action: Action) -> bool {
        self.0.play_if_legal(action)
    }

    /// Like [`play`](Self::play), but a finished game is first [resumed](Self::resume) if it can be.
    #[must_use]
    pub fn play_on(&mut self, action: Action) -> bool {
        if self.turn() != Turn::Over {
            return self.play(action);
        }
        let mut resumed = self.clone();
        resumed.resume();
        let is_legal = resumed.play(action);
        if is_legal {
            *self = resumed;
        }
        is_legal
    }

    /// Appends its planes and its legal actions to a batch.
    #[doc(hidden)]
    pub fn encode(&self, batch: &mut Batch) {
        definition::encode(self, batch);
    }

    /// Whose piece is on a square.
    pub fn owner(&self, square: usize) -> Option<Player> {
        self.0.owner(square)
    }

    /// What people call a legal action here, such as `c4`.
    pub fn action_name(&self, action: Action) -> String {
        self.0.action_name(action)
    }

    /// Where a legal action lies on the board.
    pub fn footprint(&self, action: Action) -> Footprint {
        self.0.footprint(action)
    }

    /// The legal action with this name, in either case.
    pub fn parse_action(&self, name: &str) -> Option<Action> {
        self.legal_actions().find(|&action| self.action_name(action).eq_ignore_ascii_case(name))
    }
}

impl Clone for Position {
    fn clone(&self) -> Self {
        Self(self.0.dyn_clone())
    }
}

impl PartialEq for Position {
    fn eq(&self, other: &Self) -> bool {
        self.0.dyn_eq(&*other.0)
    }
}

impl Eq for Position {}

impl Hash for Position {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.dyn_hash(hasher);
    }
}

impl fmt::Debug for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// This is how one compiled search serves every game that is made at run time.
impl State for Position {
    fn to_move(&self) -> Player {
        self.0.to_move()
    }

    fn outcome(&self) -> Option<Outcome> {
        self.0.outcome()
    }

    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        self.0.collect_legal_actions().into_iter()
    }

    fn candidate_actions(&self) -> impl Iterator<Item = Action> {
        self.0.collect_candidate_actions().into_iter()
    }

    fn play(&mut self, action: Action) {
        self.0.play(action);
    }

    fn write_planes(&self, planes: &mut [u64]) {
        self.0.write_planes(planes);
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.0.owner(square)
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        Self(self.0.dyn_transformed(symmetry))
    }

    fn action_name(&self, action: Action) -> String {
        self.0.action_name(action)
    }

    fn footprint(&self, action: Action) -> Footprint {
        self.0.footprint(action)
    }

    fn turn(&self) -> Turn {
        self.0.turn()
    }

    fn returns(&self) -> Returns {
        self.0.returns()
    }

    fn chance_outcomes(&self) -> ChanceOutcomes {
        self.0.chance_outcomes()
    }

    fn is_truncated(&self) -> bool {
        self.0.is_truncated()
    }

    fn afterstate_seat(&self) -> Option<usize> {
        self.0.afterstate_seat()
    }

    fn write_legal_actions(&self, mask: &mut [u64]) {
        self.0.dyn_write_legal_actions(mask);
    }

    fn owner_seat(&self, square: usize) -> Option<usize> {
        self.0.owner_seat(square)
    }

    fn territory(&self, square: usize) -> Option<usize> {
        self.0.territory(square)
    }

    fn margin(&self) -> Option<f32> {
        self.0.margin()
    }

    fn view(&self) -> Symmetry {
        self.0.view()
    }

    fn resume(&mut self) {
        self.0.resume();
    }

    fn position_text(&self) -> Option<String> {
        self.0.position_text()
    }

    fn adjudication(&self) -> Option<Returns> {
        self.0.adjudication()
    }

    fn heuristic_returns(&self) -> Option<Returns> {
        self.0.heuristic_returns()
    }

    fn text(&self) -> Option<String> {
        self.0.text()
    }

    fn picture(&self) -> Option<Picture> {
        self.0.picture()
    }

    fn is_ready(&self) -> bool {
        self.0.is_ready()
    }

    fn material(&self) -> i32 {
        self.0.material()
    }

    fn heuristic(&self) -> i32 {
        self.0.heuristic()
    }
}
