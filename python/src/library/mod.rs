//! What the package's own Python code asks of spar. `sparzero/_native.pyi` documents each part.

mod engine;
mod matches;
mod model;
mod position;

use std::path::PathBuf;

use pyo3::prelude::*;
use spar_run::RunReader;

pub use self::position::NativeRules;
use crate::{failure::raising, interpreter};

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<NativeRules>()?;
    module.add_class::<position::NativePosition>()?;
    module.add_class::<model::NativeModel>()?;
    module.add_class::<engine::NativeEngine>()?;
    module.add_function(wrap_pyfunction!(matches::play_match, module)?)?;
    module.add_function(wrap_pyfunction!(status, module)?)?;
    module.add_function(wrap_pyfunction!(recalled_folders, module)?)
}

#[pyfunction]
fn status(py: Python<'_>, run: PathBuf) -> PyResult<String> {
    let read = || Ok(serde_json::to_string(&spar_server::current_status(&RunReader::open(&run)?)?)?);
    raising(py, || py.detach(read))
}

#[pyfunction]
fn recalled_folders() -> Vec<PathBuf> {
    interpreter::recalled_folders()
}
