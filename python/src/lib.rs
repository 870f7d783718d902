//! `sparzero._native`: spar inside a Python interpreter. `sparzero/_native.pyi` describes it to Python.
//!
//! - [`interpreter`] answers what the rest of spar asks of Python, mostly by calling `sparzero._host`.
//! - [`game`] makes a game whose rules run in Python a `Definition` and a `State`.
//! - [`torch`] runs and trains networks on the user's torch.
//! - [`library`] is what the package's own Python code asks of spar: positions, searches, matches and runs.

mod copy;
mod failure;
mod game;
mod interpreter;
mod library;
mod threads;
mod torch;
mod watchdog;

use std::{ffi::OsString, panic, process::ExitCode};

use pyo3::prelude::*;
use spar_selfplay::processes;

/// Runs the program that the first of `args` names, and returns its exit status. The process must then end.
#[pyfunction]
fn main(py: Python<'_>, args: Vec<OsString>) -> u8 {
    let is_self_play_process = args.first().is_some_and(|name| name == processes::PROGRAM);
    interpreter::become_program(args);
    let registry = game::registry();
    let status =
        py.detach(|| if is_self_play_process { processes::main(&registry) } else { spar::main(&registry) });
    (0..=u8::MAX).find(|&number| ExitCode::from(number) == status).unwrap_or(1)
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    interpreter::install();
    // After an exception in a user's code, other threads may panic for lack of its results. Only the exception matters.
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !failure::has_happened() {
            print_panic(panic);
        }
    }));
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(copy::copy, module)?)?;
    library::add_to(module)
}
