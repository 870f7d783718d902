//! Answers what the rest of spar asks of Python. Most of it is done by the functions of `sparzero._host`.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use pyo3::{call::PyCallArgs, prelude::*};
use spar_encoding::Geometry;
use spar_games::{Action, Position};
use spar_interpreter::{Examination, Interpreter, TorchTrainer, TrainingPlan};
use spar_model::{Backend, Model, ModuleLayout, Shape};

use crate::{failure, game::PythonState, threads::attach, torch};

/// The arguments of the program that this process is. Unset where a user's own program has imported the library.
static ARGS: OnceLock<Vec<OsString>> = OnceLock::new();
/// The folders in which the runs that this program has opened remember their code.
static RECALLED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub fn install() {
    spar_interpreter::install(&ThisInterpreter);
}

pub fn become_program(args: Vec<OsString>) {
    ARGS.get_or_init(|| args);
}

/// Whether the process is one of spar's programs, which ends when that does.
pub fn is_program() -> bool {
    ARGS.get().is_some()
}

pub fn recalled_folders() -> Vec<PathBuf> {
    RECALLED.lock().clone()
}

/// Calls a function of one of the package's modules. An exception becomes an error with its description.
pub fn call<'py>(
    py: Python<'py>,
    module: &str,
    function: &str,
    args: impl PyCallArgs<'py>,
) -> Result<Bound<'py, PyAny>> {
    let result = py.import(module).and_then(|module| module.call_method1(function, args));
    result.map_err(|error| anyhow!(failure::describe(py, &error)))
}

pub fn host<'py>(py: Python<'py>, function: &str, args: impl PyCallArgs<'py>) -> Result<Bound<'py, PyAny>> {
    call(py, "sparzero._host", function, args)
}

struct ThisInterpreter;

impl Interpreter for ThisInterpreter {
    fn args(&self) -> Vec<OsString> {
        ARGS.get().cloned().unwrap_or_default()
    }

    fn load_game(&self, source: &str) -> Result<String> {
        attach(|py| Ok(host(py, "load_game", (source,))?.extract()?))
    }

    fn load_network(&self, source: &str) -> Result<String> {
        attach(|py| Ok(host(py, "load_network", (source,))?.extract()?))
    }

    /// The library may open many runs of one game's name, so it chooses among their code itself.
    fn recall(&self, folder: &Path) {
        let mut folders = RECALLED.lock();
        if is_program() && !folders.iter().any(|known| known == folder) {
            folders.push(folder.to_owned());
        }
    }

    fn remember(&self, folder: &Path, game: &str, module: &str) -> Result<()> {
        let files: Vec<(String, Vec<u8>)> =
            attach(|py| anyhow::Ok(host(py, "files_to_remember", (folder, game, module))?.extract()?))?;
        for (name, bytes) in files {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
            spar_files::write_whole(&folder.join(name), &bytes)?;
        }
        Ok(())
    }

    fn examine(&self, game: &str, examination: Examination) -> Result<(String, Vec<String>)> {
        attach(|py| Ok(host(py, "examine", (game, examination == Examination::Thorough))?.extract()?))
    }

    fn take_failure(&self) -> Option<String> {
        failure::take().map(|failure| failure.message)
    }

    fn has_failed(&self) -> bool {
        failure::has_happened()
    }

    fn command(&self, program: &str, game: &str, module: &str) -> Result<Command> {
        let words: Vec<OsString> =
            attach(|py| anyhow::Ok(host(py, "command", (program, game, module))?.extract()?))?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        Ok(command)
    }

    fn open_spiel_move(&self, position: &Position, simulations: u32, seed: u64) -> Result<Action> {
        let state = position.downcast::<PythonState>().filter(|state| state.game().facts.is_open_spiel);
        let state = state.context("openspiel-mcts plays only games that are given as openspiel:NAME")?;
        attach(|py| {
            Ok(Action(host(py, "open_spiel_move", (state.object(py), simulations, seed))?.extract()?))
        })
    }

    fn has_other_gpu(&self) -> bool {
        std::env::var_os("SPAR_TORCH_DEVICE").is_some_and(|device| !device.is_empty())
    }

    fn open_gpu(&self, gpu: usize) -> Result<()> {
        attach(|py| torch::call(py, "open_gpu", (gpu,)).map(drop))
    }

    fn module_layout(&self, name: &str, geometry: Geometry) -> Result<ModuleLayout> {
        torch::module_layout(name, geometry)
    }

    fn initial_weights(&self, shape: Shape, seed: u64) -> Result<Vec<f32>> {
        attach(|py| torch::floats(&torch::call(py, "initial_weights", (torch::describe(shape), seed))?))
    }

    fn backend(&self, model: &Model, gpu: Option<usize>) -> Result<Box<dyn Backend>> {
        Ok(Box::new(torch::TorchBackend::new(model, gpu)?))
    }

    fn trainer(
        &self,
        shape: Shape,
        plan: &TrainingPlan,
        vectors: [&[f32]; 4],
    ) -> Result<Box<dyn TorchTrainer>> {
        Ok(Box::new(torch::Trainer::new(shape, plan, vectors)?))
    }

    fn to_onnx(&self, model: &Model) -> Result<Vec<u8>> {
        attach(|py| {
            let args = (torch::describe(model.shape()), torch::buffer(py, model.weights()));
            Ok(torch::call(py, "to_onnx", args)?.extract()?)
        })
    }
}
