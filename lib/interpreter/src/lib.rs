//! What spar asks of the Python interpreter that it runs in, if it runs in one.
//!
//! The package `sparzero` implements [`Interpreter`] and [installs](install) it. No other crate links Python, and a
//! program written in Rust has none.
//!
//! Only [`Interpreter::load_game`], [`Interpreter::load_network`] and [`Interpreter::recall`] lead to a user's code.
//! They are given what this host's user has typed, and never a name from a server or from a model file.

mod networks;
mod training;

use std::{ffi::OsString, path::Path, process::Command, sync::OnceLock};

use anyhow::Result;
pub use networks::{cpu_backend, expect_runnable, module_layout, to_onnx, torch_backend, untrained};
use spar_encoding::Geometry;
use spar_games::{Action, Position};
use spar_model::{Backend, Model, ModuleLayout, Shape};
pub use training::{HeadRule, ParameterUpdate, TorchSamples, TorchTrainer, TrainingPlan};

/// How much of the doctor's time a game gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Examination {
    /// About a second, before training.
    Brief,
    /// Several seconds, for `spar doctor`.
    Thorough,
}

/// The Python interpreter of this process. Wherever a method takes a `gpu`, None is the CPU.
pub trait Interpreter: Sync {
    /// The program's name and arguments, without those of the interpreter itself.
    fn args(&self) -> Vec<OsString>;

    /// Runs the code that `--game` names, such as `rules.py:Nim`, and returns the game's name.
    fn load_game(&self, source: &str) -> Result<String>;

    /// Runs the code that `--network` names, and returns the module's name.
    fn load_network(&self, source: &str) -> Result<String>;

    /// Takes note of a folder in which a run remembers its code. That code is loaded if it is ever needed.
    fn recall(&self, folder: &Path);

    /// Writes into a run's folder where the code of its game and of its module is, if it has any.
    fn remember(&self, folder: &Path, game: &str, module: &str) -> Result<()>;

    /// Looks for the usual slips in a game. Returns a sentence on what was checked, and any doubts.
    fn examine(&self, game: &str, examination: Examination) -> Result<(String, Vec<String>)>;

    /// The first exception in a user's code that has not been taken yet, with its traceback.
    fn take_failure(&self) -> Option<String>;

    /// Whether [`take_failure`](Self::take_failure) has anything to give.
    fn has_failed(&self) -> bool;

    /// A new interpreter that runs one of spar's programs, with flags that load this game and this module.
    fn command(&self, program: &str, game: &str, module: &str) -> Result<Command>;

    /// The move of OpenSpiel's own MCTS bot.
    fn open_spiel_move(&self, position: &Position, simulations: u32, seed: u64) -> Result<Action>;

    /// Whether the user has named a device of torch's that is not NVIDIA's, to stand for the GPU.
    fn has_other_gpu(&self) -> bool;

    /// Fails unless the user's torch can compute on this GPU.
    fn open_gpu(&self, gpu: usize) -> Result<()>;

    /// The tensors that the module of this name has for a game.
    fn module_layout(&self, name: &str, geometry: Geometry) -> Result<ModuleLayout>;

    /// The flat vector with which a module's training starts.
    fn initial_weights(&self, shape: Shape, seed: u64) -> Result<Vec<f32>>;

    /// Any model, on the user's torch.
    fn backend(&self, model: &Model, gpu: Option<usize>) -> Result<Box<dyn Backend>>;

    /// Trains any network on the user's torch, from these [vectors](TorchTrainer::vectors).
    fn trainer(
        &self,
        shape: Shape,
        plan: &TrainingPlan,
        vectors: [&[f32]; 4],
    ) -> Result<Box<dyn TorchTrainer>>;

    /// A module as an ONNX file.
    fn to_onnx(&self, model: &Model) -> Result<Vec<u8>>;
}

static INTERPRETER: OnceLock<&'static dyn Interpreter> = OnceLock::new();

/// Makes this the interpreter of the process. Only the first call counts.
pub fn install(interpreter: &'static dyn Interpreter) {
    INTERPRETER.get_or_init(|| interpreter);
}

/// The interpreter, if the process runs in one.
pub fn get() -> Option<&'static dyn Interpreter> {
    INTERPRETER.get().copied()
}

/// The interpreter, or an error which says that `subject` needs one.
pub fn require(subject: &str) -> Result<&'static dyn Interpreter> {
    get().ok_or_else(|| {
        anyhow::anyhow!("{subject} needs Python; use the commands that `pip install sparzero` installs")
    })
}
