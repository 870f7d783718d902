//! A trained model, read from a run or from a file.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use pyo3::{prelude::*, types::PyByteArray};
use spar_engine::players::ModelPath;
use spar_model::{Model, ModuleDescription, ModuleLayout, Shape};

use super::NativeRules;
use crate::{failure::raising, torch};

#[pyclass(frozen, name = "Model", module = "sparzero._native")]
pub struct NativeModel {
    pub model: Arc<Model>,
    /// The run that it comes from, if any.
    #[pyo3(get)]
    run: Option<PathBuf>,
}

impl NativeModel {
    /// Fails unless this process can play the model under these rules.
    pub fn expect_playable(&self, rules: &NativeRules) -> Result<()> {
        self.model.expect_game(rules.game.rules.name, rules.game.rules.geometry)?;
        spar_interpreter::expect_runnable(self.model.shape())
    }
}

#[pymethods]
impl NativeModel {
    #[new]
    fn new(py: Python<'_>, name: PathBuf) -> PyResult<Self> {
        let path = ModelPath::resolve(&name);
        let read = || spar::read_model(&path).with_context(|| format!("cannot use {path} as a model"));
        let model = Arc::new(raising(py, || py.detach(read))?);
        let run = match path {
            ModelPath::Champion(run) | ModelPath::Generation(run, _) => Some(run),
            ModelPath::File(_) => None,
        };
        Ok(Self { model, run })
    }

    #[getter]
    fn game(&self) -> &str {
        self.model.game()
    }

    #[getter]
    fn module(&self) -> Option<String> {
        self.model.shape().module.map(|layout| layout.name.clone())
    }

    fn with_module_name(&self, py: Python<'_>, name: String) -> PyResult<Self> {
        raising(py, || {
            let shape = self.model.shape();
            let tensors = shape.module.context("the network is built in")?.tensors.clone();
            let layout =
                ModuleLayout::new(ModuleDescription { name, tensors }).map_err(anyhow::Error::msg)?;
            let shape = Shape::module(shape.geometry, Some(layout));
            let model = Model::new(self.model.game(), shape, self.model.weights().to_vec())?;
            Ok(Self { model: Arc::new(model), run: self.run.clone() })
        })
    }

    fn shape(&self) -> String {
        torch::describe(self.model.shape())
    }

    fn weights<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        torch::buffer(py, self.model.weights())
    }
}
