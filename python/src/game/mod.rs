//! A game whose rules run in Python.
//!
//! `sparzero._rules` finds out a game's [`Facts`], and supplies its optional methods as functions. The methods that
//! the search needs in every position are called from here directly, and all that they return is checked.

mod batched;
mod facts;
mod line;
mod observation;
mod state;
mod summary;

use std::sync::OnceLock;

use pyo3::prelude::*;
use spar_games::{
    Action, Rules, Symmetry,
    definition::{Definition, Spec, default_transform_action},
};
use spar_search::{GameKind, Registry};

pub use self::{facts::Facts, line::Line, state::PythonState};
use crate::{
    failure::{self, Failure, SparError},
    interpreter,
    library::NativeRules,
    threads::attach,
    watchdog::{self, RulesTimeout},
};

/// The built-in games, and those in Python that this process may use.
pub fn registry() -> Registry {
    Registry::builtin().with_python(|name| {
        let find = |py: Python<'_>| {
            let rules = interpreter::host(py, "find_game", (name,))?;
            anyhow::Ok(rules.cast::<NativeRules>().map_err(PyErr::from)?.get().game)
        };
        attach(find).map_err(|error| format!("{error:#}"))
    })
}

/// The attributes of a `sparzero._rules.declaration.Methods`. Each function takes a position's Python object first.
#[derive(FromPyObject)]
pub struct Methods {
    start: Py<PyAny>,
    clone: Py<PyAny>,
    observation: Py<PyAny>,
    text: Py<PyAny>,
    action_names: Option<Py<PyAny>>,
    afterstate_player: Option<Py<PyAny>>,
    owner: Option<Py<PyAny>>,
    adjudicate: Option<Py<PyAny>>,
    heuristic: Option<Py<PyAny>>,
    /// Only a batched game has it.
    advance: Option<Py<PyAny>>,
}

/// Why the rules gave no usable answer.
pub enum Fault {
    Exception(PyErr),
    /// They gave an answer that a game may not give.
    Contract(String),
}

impl From<PyErr> for Fault {
    fn from(error: PyErr) -> Self {
        Self::Exception(error)
    }
}

/// Returns a [`Fault::Contract`] unless the condition holds.
macro_rules! require {
    ($holds:expr, $($problem:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::game::Fault::Contract(format!($($problem)+)));
        }
    };
}
use require;

pub struct Game {
    pub facts: Facts,
    methods: Methods,
    start: OnceLock<PythonState>,
}

impl Game {
    /// Sets a game up. It is never freed.
    pub fn create(facts: Facts, methods: Methods) -> anyhow::Result<(&'static Self, GameKind)> {
        facts.check()?;
        let game = Box::leak(Box::new(Self { facts, methods, start: OnceLock::new() }));
        let spec = game.facts.spec(game.is_batched());
        let rules = Rules::new(PythonDefinition { game, spec })?;
        Ok((game, GameKind::compiled_for::<PythonState>(rules)))
    }

    fn is_batched(&self) -> bool {
        self.methods.advance.is_some()
    }

    /// Runs the user's code under the watchdog, and unwinds if it fails. `line` leads to the position in question.
    #[inline]
    pub fn ask<T>(&'static self, line: &Line, work: impl FnOnce(Python<'_>) -> Result<T, Fault>) -> T {
        attach(|py| {
            let watch = watchdog::watch(self, line);
            let answer = work(py);
            drop(watch);
            answer.unwrap_or_else(|fault| self.fail(py, fault, line))
        })
    }

    #[cold]
    fn fail(&self, py: Python<'_>, fault: Fault, line: &Line) -> ! {
        let (problem, cause) = match fault {
            Fault::Contract(problem) => (problem, None),
            Fault::Exception(error) => {
                let is_timeout = error.is_instance_of::<RulesTimeout>(py);
                let description = failure::describe(py, &error);
                let problem = if is_timeout {
                    format!("{}\n{description}", self.timeout_problem())
                } else if error.is_instance_of::<SparError>(py) {
                    description
                } else {
                    format!("its code raised an exception\n{description}")
                };
                (problem, Some(error))
            }
        };
        Failure { message: self.failure_message(&problem, line), cause }.raise()
    }

    pub fn timeout_problem(&self) -> String {
        format!(
            "a call to its rules did not return within {} seconds; if they need longer, set the class's `timeout`",
            self.facts.timeout
        )
    }

    pub fn failure_message(&self, problem: &str, line: &Line) -> String {
        format!("{}: {problem}\n{line}", self.facts.name)
    }
}

struct PythonDefinition {
    game: &'static Game,
    spec: Spec,
}

impl Definition for PythonDefinition {
    type State = PythonState;

    fn spec(&self) -> Spec {
        self.spec
    }

    fn start(&self) -> PythonState {
        if let Some(start) = self.game.start.get() {
            return start.clone();
        }
        // Made outside the lock, since a thread that waits for that may hold the interpreter's.
        let start = PythonState::new_start(self.game);
        self.game.start.get_or_init(|| start).clone()
    }

    fn transform_action(&self, action: Action, symmetry: Symmetry) -> Action {
        let index = self.spec.symmetries.iter().position(|&own| own == symmetry);
        match index.and_then(|index| self.game.facts.action_images.get(index)) {
            Some(images) => Action(images[action.index()]),
            None => default_transform_action(action, symmetry, self.spec.geometry),
        }
    }
}
