//! A model that searches single positions.

use std::{
    num::NonZero,
    time::{Duration, Instant},
};

use anyhow::ensure;
use parking_lot::Mutex;
use pyo3::prelude::*;
use spar_engine::{Engine, SearchLimits};

use super::{NativeRules, model::NativeModel, position::NativePosition};
use crate::failure::{Failure, raising};

/// How often long work looks whether Ctrl-C has been pressed.
pub const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// Whether a signal's handler has raised an exception, which is then recorded.
pub fn is_interrupted() -> bool {
    let Err(interrupt) = Python::attach(|py| py.check_signals()) else { return false };
    Failure { message: interrupt.to_string(), cause: Some(interrupt) }.record();
    true
}

#[pyclass(frozen, name = "Engine", module = "sparzero._native")]
pub struct NativeEngine(Mutex<Engine>);

/// An action, its visits, its prior and its mean value.
type RootMove = (u16, u32, f32, Option<f32>);

#[pymethods]
impl NativeEngine {
    #[new]
    fn new(py: Python<'_>, rules: &NativeRules, model: &NativeModel) -> PyResult<Self> {
        raising(py, || {
            model.expect_playable(rules)?;
            Ok(Self(Mutex::new(Engine::new(&rules.game, &model.model, NonZero::<usize>::MIN))))
        })
    }

    fn search(
        &self,
        py: Python<'_>,
        position: &NativePosition,
        simulations: u32,
    ) -> PyResult<(u16, Vec<f32>, Vec<RootMove>)> {
        let position = position.position.clone();
        let looked = Mutex::new(Instant::now());
        let should_stop = || {
            let mut looked = looked.lock();
            if looked.elapsed() < SIGNAL_PERIOD {
                return false;
            }
            *looked = Instant::now();
            is_interrupted()
        };
        let search = || {
            ensure!(
                position.turn().seat().is_some(),
                "no player is to move: the game is over, or it is chance's turn"
            );
            let mut engine = self.0.lock();
            engine.forget();
            let analysis = engine.think(&position, SearchLimits::counted(simulations, true), &should_stop)?;
            let moves =
                analysis.moves.iter().map(|root| (root.action.0, root.visits, root.prior, root.value));
            Ok((analysis.action.0, analysis.returns.to_vec(), moves.collect()))
        };
        raising(py, || py.detach(search))
    }
}
