//! A position of a game whose rules run in Python.
//!
//! Copies of a position share its Python object, which is cloned only when one of them makes a move.

use std::{
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use pyo3::{intern, prelude::*};
use spar_games::{
    Action, ChanceOutcomes, Footprint, Outcome, Player, Returns, Symmetry, Turn, bits,
    definition::{State, default_action_name, default_footprint},
};

use super::{
    Fault, Game, Line,
    batched::Row,
    observation,
    summary::{Summary, checked_seat, expect, read_numbers, read_returns},
};

/// An instance of the user's class, with what it has said.
struct Instance {
    object: Py<PyAny>,
    summary: Summary,
}

#[derive(Clone)]
enum Body {
    Instance(Arc<Instance>),
    Row(Arc<Row>),
}

#[derive(Clone)]
pub struct PythonState {
    game: &'static Game,
    line: Line,
    body: Body,
}

impl PythonState {
    /// The start, as a new instance of the user's class makes it.
    pub fn new_start(game: &'static Game) -> Self {
        let line = Line::default();
        let body = game.ask(&line, |py| Self::body_of(game, game.methods.start.bind(py).call0()?));
        Self { game, line, body }
    }

    /// A copy of a position that the user has made. For a batched game that is a row's bytes.
    pub fn given(game: &'static Game, object: &Py<PyAny>) -> Self {
        let line = Line::from_given_position(0);
        let body = game.ask(&line, |py| Self::body_of(game, game.methods.clone.bind(py).call1((object,))?));
        let state = Self { game, line, body };
        if state.turn().seat().is_none() {
            return state;
        }
        // The hash seeds the dice that a search imagines, which must differ from one position to the next.
        let mut inputs = vec![0; game.facts.geometry.input_words()];
        state.write_planes(&mut inputs);
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(inputs);
        Self { line: Line::from_given_position(hash), ..state }
    }

    fn body_of(game: &'static Game, object: Bound<'_, PyAny>) -> Result<Body, Fault> {
        if game.is_batched() {
            return Ok(Body::Row(Row::read(game, &object)?));
        }
        let summary = Summary::read(&game.facts, &object)?;
        Ok(Body::Instance(Arc::new(Instance { object: object.unbind(), summary })))
    }

    /// The same Python object, asked again. It says something else only if another position shares state with it.
    pub fn asked_again(&self) -> Self {
        self.summary();
        let body = self.game.ask(&self.line, |py| Self::body_of(self.game, self.object(py)));
        Self { body, ..self.clone() }
    }

    pub fn game(&self) -> &'static Game {
        self.game
    }

    pub fn line(&self) -> &Line {
        &self.line
    }

    /// What the game's methods take for this position. It must not be changed.
    pub fn object<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        match &self.body {
            Body::Instance(instance) => instance.object.bind(py).clone(),
            Body::Row(row) => row.object(py),
        }
    }

    /// Calls a function with the position's object and reads its answer, under the watchdog.
    pub fn call<T>(
        &self,
        function: &Py<PyAny>,
        read: impl FnOnce(Bound<'_, PyAny>) -> Result<T, Fault>,
    ) -> T {
        self.game.ask(&self.line, |py| read(function.bind(py).call1((self.object(py),))?))
    }

    #[inline]
    fn summary(&self) -> &Summary {
        match &self.body {
            Body::Instance(instance) => &instance.summary,
            Body::Row(row) => &row.computed().summary,
        }
    }

    fn is_at_cap(&self) -> bool {
        self.line.length() >= self.game.facts.max_moves
    }

    /// The returns of an unfinished game that has reached its cap on moves.
    fn adjudicated(&self) -> Returns {
        let geometry = &self.game.facts.geometry;
        match self.adjudication() {
            Some(returns) => returns,
            None if geometry.has_points => self.summary().returns,
            None => {
                let nearest_zero = geometry.returns.bounds().map_or(0.0, |(min, max)| 0_f32.clamp(min, max));
                Returns::from_fn(geometry.players, |_| nearest_zero)
            }
        }
    }

    fn optional_seat(&self, method: &str, answer: &Bound<'_, PyAny>) -> Result<Option<usize>, Fault> {
        let player: Option<i64> = expect(answer, method, "a player's number or None")?;
        player.map(|player| checked_seat(&self.game.facts, method, player)).transpose()
    }
}

impl Instance {
    /// Plays an action on the instance itself if no other position shares it, and otherwise on a clone.
    #[inline]
    fn play(this: &mut Arc<Self>, game: &Game, action: Action, py: Python<'_>) -> Result<(), Fault> {
        let object = match Arc::get_mut(this) {
            Some(own) => own.object.bind(py).clone(),
            None => game.methods.clone.bind(py).call1((&this.object,))?,
        };
        object.call_method1(intern!(py, "apply_action"), (action.0,))?;
        let summary = Summary::read(&game.facts, &object)?;
        let played = Self { object: object.unbind(), summary };
        match Arc::get_mut(this) {
            Some(own) => *own = played,
            None => *this = Arc::new(played),
        }
        Ok(())
    }
}

impl State for PythonState {
    #[inline]
    fn turn(&self) -> Turn {
        if self.is_at_cap() { Turn::Over } else { self.summary().turn }
    }

    fn to_move(&self) -> Player {
        Player::of_seat(self.turn().seat().unwrap_or(0))
    }

    fn outcome(&self) -> Option<Outcome> {
        (self.turn() == Turn::Over).then(|| self.returns().outcome())
    }

    fn returns(&self) -> Returns {
        if self.is_truncated() { self.adjudicated() } else { self.summary().returns }
    }

    fn is_truncated(&self) -> bool {
        self.is_at_cap() && self.summary().turn != Turn::Over
    }

    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        let actions: &[Action] = if self.is_at_cap() { &[] } else { &self.summary().actions };
        actions.iter().copied()
    }

    fn write_legal_actions(&self, mask: &mut [u64]) {
        if self.turn() == Turn::Chance {
            bits::set(mask, Action::OF_AFTERSTATE.index());
            return;
        }
        self.legal_actions().for_each(|action| bits::set(mask, action.index()));
    }

    fn chance_outcomes(&self) -> ChanceOutcomes {
        self.legal_actions().zip(self.summary().probabilities.iter().copied()).collect()
    }

    fn play(&mut self, action: Action) {
        self.line = self.line.then(action);
        match &mut self.body {
            Body::Instance(instance) => {
                self.game.ask(&self.line, |py| Instance::play(instance, self.game, action, py))
            }
            Body::Row(row) => *row = row.after(action, &self.line),
        }
    }

    fn is_ready(&self) -> bool {
        match &self.body {
            Body::Instance(_) => true,
            Body::Row(row) => row.is_computed(),
        }
    }

    fn write_planes(&self, inputs: &mut [u64]) {
        if let Body::Row(row) = &self.body {
            return inputs.copy_from_slice(&row.computed().inputs);
        }
        let facts = &self.game.facts;
        let seat = self.turn().seat().unwrap_or(0);
        self.call(&self.game.methods.observation, |answer| {
            observation::pack(facts, &observation::read(facts, &answer)?, seat, inputs)
        });
    }

    fn afterstate_seat(&self) -> Option<usize> {
        let method = self.game.methods.afterstate_player.as_ref().filter(|_| self.turn() == Turn::Chance)?;
        self.call(method, |answer| self.optional_seat("afterstate_player", &answer))
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.owner_seat(square).map(Player::of_seat)
    }

    fn owner_seat(&self, square: usize) -> Option<usize> {
        let method = self.game.methods.owner.as_ref()?;
        self.game.ask(&self.line, |py| {
            self.optional_seat("owner", &method.bind(py).call1((self.object(py), square))?)
        })
    }

    /// Training applies symmetries to the inputs and the actions, so the rules need not.
    fn transformed(&self, _symmetry: Symmetry) -> Self {
        self.clone()
    }

    fn action_name(&self, action: Action) -> String {
        if let Some(method) = &self.game.methods.action_names {
            let actions = Vec::from_iter(self.legal_actions().map(|action| action.0));
            let names: Vec<String> = self
                .game
                .ask(&self.line, |py| Ok(method.bind(py).call1((self.object(py), &actions))?.extract()?));
            if let Some((_, name)) = actions.into_iter().zip(names).find(|&(other, _)| other == action.0) {
                return name;
            }
        }
        let is_on_board = self.footprint(action).to.is_some();
        if is_on_board { default_action_name(action, self.game.facts.geometry) } else { action.0.to_string() }
    }

    fn footprint(&self, action: Action) -> Footprint {
        if self.turn() == Turn::Chance {
            Footprint::OFF_BOARD
        } else {
            default_footprint(action, self.game.facts.geometry)
        }
    }

    fn material(&self) -> i32 {
        0
    }

    fn adjudication(&self) -> Option<Returns> {
        let method = self.game.methods.adjudicate.as_ref()?;
        Some(self.call(method, |answer| read_returns(&self.game.facts, "adjudicate", &answer)))
    }

    fn heuristic_returns(&self) -> Option<Returns> {
        let method = self.game.methods.heuristic.as_ref()?;
        Some(self.call(method, |answer| read_numbers(&self.game.facts, "heuristic", &answer)))
    }

    fn text(&self) -> Option<String> {
        Some(self.call(&self.game.methods.text, |answer| expect(&answer, "__str__", "a string")))
    }
}

impl PartialEq for PythonState {
    fn eq(&self, other: &Self) -> bool {
        self.line.key() == other.line.key()
    }
}

impl Eq for PythonState {}

impl Hash for PythonState {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.line.key().hash(hasher);
    }
}

impl fmt::Debug for PythonState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} after {:?}", self.game.facts.name, self.line.moves())
    }
}
