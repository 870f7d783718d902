//! A game's rules and positions, whether it is built in or written in Python.

use anyhow::{Context, Result, ensure};
use pyo3::prelude::*;
use spar_games::{Action, Position, Turn};
use spar_search::{GameKind, Registry};

use crate::{
    failure::{Failure, raising},
    game::{Game, Line, Methods, PythonState},
};

#[pyclass(frozen, name = "Rules", module = "sparzero._native")]
pub struct NativeRules {
    pub game: GameKind,
    /// None for a built-in game.
    python: Option<&'static Game>,
}

#[pymethods]
impl NativeRules {
    #[new]
    fn new(py: Python<'_>, facts: &str, methods: Methods) -> PyResult<Self> {
        raising(py, || {
            let (python, game) = Game::create(serde_json::from_str(facts)?, methods)?;
            Ok(Self { game, python: Some(python) })
        })
    }

    #[staticmethod]
    fn built_in(py: Python<'_>, name: &str) -> PyResult<Self> {
        raising(py, || Ok(Self { game: Registry::builtin().get(name)?, python: None }))
    }

    #[getter]
    fn name(&self) -> &'static str {
        self.game.rules.name
    }

    #[getter]
    fn num_players(&self) -> usize {
        self.game.rules.players()
    }

    fn start(&self, py: Python<'_>) -> PyResult<NativePosition> {
        let new_start = |game| Position::new(PythonState::new_start(game));
        raising(py, || {
            Ok(NativePosition::new(
                self.python.map_or_else(|| self.game.rules.start(), new_start),
                self.name(),
            ))
        })
    }

    fn call(&self, py: Python<'_>, function: Py<PyAny>) -> PyResult<Py<PyAny>> {
        raising(py, || {
            let game = self.python.context("a built-in game has no Python objects")?;
            Ok(game.ask(&Line::default(), |py| Ok(function.call0(py)?)))
        })
    }

    fn position_of(&self, py: Python<'_>, object: Py<PyAny>) -> PyResult<NativePosition> {
        raising(py, || {
            let game = self.python.context("a built-in game has no Python objects")?;
            Ok(NativePosition::new(Position::new(PythonState::given(game, &object)), self.name()))
        })
    }
}

#[pyclass(name = "Position", module = "sparzero._native")]
pub struct NativePosition {
    pub position: Position,
    /// The name of its game.
    #[pyo3(get)]
    game: &'static str,
}

impl NativePosition {
    pub fn new(position: Position, game: &'static str) -> Self {
        Self { position, game }
    }

    fn in_python(&self) -> Result<&PythonState> {
        self.position.downcast().context("a built-in game has no Python objects")
    }
}

/// The methods of a game's position have their names in `sparzero.Game`.
#[pymethods]
impl NativePosition {
    fn current_player(&self, py: Python<'_>) -> PyResult<i64> {
        // OpenSpiel's numbers for chance and for a finished game.
        raising(py, || {
            Ok(match self.position.turn() {
                Turn::Seat(seat) => seat as i64,
                Turn::Chance => -1,
                Turn::Over => -4,
            })
        })
    }

    fn is_terminal(&self, py: Python<'_>) -> PyResult<bool> {
        raising(py, || Ok(self.position.turn() == Turn::Over))
    }

    fn is_truncated(&self, py: Python<'_>) -> PyResult<bool> {
        raising(py, || Ok(self.position.is_truncated()))
    }

    fn legal_actions(&self, py: Python<'_>) -> PyResult<Vec<u16>> {
        raising(py, || Ok(self.position.legal_actions().map(|action| action.0).collect()))
    }

    fn chance_outcomes(&self, py: Python<'_>) -> PyResult<Vec<(u16, f32)>> {
        raising(py, || {
            Ok(self
                .position
                .chance_outcomes()
                .map(|(outcome, probability)| (outcome.0, probability))
                .collect())
        })
    }

    fn returns(&self, py: Python<'_>) -> PyResult<Vec<f32>> {
        raising(py, || Ok(self.position.returns().to_vec()))
    }

    fn afterstate_player(&self, py: Python<'_>) -> PyResult<Option<usize>> {
        raising(py, || Ok(self.position.afterstate_seat()))
    }

    fn apply_action(&mut self, py: Python<'_>, action: i64) -> PyResult<()> {
        raising(py, || {
            let is_played = u16::try_from(action).is_ok_and(|action| self.position.play(Action(action)));
            ensure!(is_played, "{action} is not a legal action here");
            Ok(())
        })
    }

    fn action_to_string(&self, py: Python<'_>, action: u16) -> PyResult<String> {
        raising(py, || {
            ensure!(
                self.position.legal_actions().any(|legal| legal.0 == action),
                "{action} is not a legal action here"
            );
            Ok(self.position.action_name(Action(action)))
        })
    }

    fn string_to_action(&self, py: Python<'_>, name: &str) -> PyResult<u16> {
        raising(py, || {
            Ok(self
                .position
                .parse_action(name)
                .with_context(|| format!("{name:?} is not a legal action here"))?
                .0)
        })
    }

    fn clone(&self) -> Self {
        Self::new(self.position.clone(), self.game)
    }

    fn __str__(&self, py: Python<'_>) -> PyResult<String> {
        raising(py, || Ok(self.position.text().unwrap_or_else(|| format!("{:?}", self.position))))
    }

    fn call(&self, py: Python<'_>, function: Py<PyAny>) -> PyResult<Py<PyAny>> {
        raising(py, || Ok(self.in_python()?.call(&function, |answer| Ok(answer.unbind()))))
    }

    fn asked_again(&self, py: Python<'_>) -> PyResult<Self> {
        raising(py, || Ok(Self::new(Position::new(self.in_python()?.asked_again()), self.game)))
    }

    fn check_optional_methods(&self, py: Python<'_>, squares: usize) -> PyResult<()> {
        use spar_games::definition::State;
        raising(py, || {
            let state = self.in_python()?;
            state.text();
            state.heuristic_returns();
            if let Some(action) = state.legal_actions().next() {
                state.action_name(action);
                state.adjudication();
            }
            for square in 0..squares {
                state.owner_seat(square);
            }
            Ok(())
        })
    }

    fn fail(&self, py: Python<'_>, problem: &str) -> PyResult<()> {
        raising(py, || {
            let state = self.in_python()?;
            Failure { message: state.game().failure_message(problem, state.line()), cause: None }.raise()
        })
    }
}
