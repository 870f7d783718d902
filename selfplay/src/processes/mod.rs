//! Self-play in a process for each core. Python code keeps only one core of a process busy, so threads would not do.
//!
//! Each child is an ordinary worker with one thread. Its parent writes a byte to its standard input to pause it or let
//! it run, and closes that to stop it. So a child also ends when its parent is killed. Its standard output is a
//! temporary file, in which it leaves its error or [`FINISHED`]. With neither, it has crashed.

mod child;
mod parent;

use spar_config::{Architecture, Config, InferenceSite};

pub use self::{child::main, parent::run};
use crate::Options;

/// The program's name under which the Python package runs [`main`].
pub const PROGRAM: &str = "spar-selfplay-process";

const RUN: u8 = b'r';
const PAUSE: u8 = b'p';
/// Comes before the report, and so parts it from whatever the user's code has printed.
const REPORT_START: &str = "\0report\0";
const FINISHED: &str = "finished";

/// Whether self-play with these options would run Python code on several cores.
pub fn are_needed(config: &Config, options: &Options) -> bool {
    let runs_module =
        config.network.architecture == Architecture::Module && options.inference == InferenceSite::Local;
    let runs_python = spar_encoding::is_in_python(&config.game) || runs_module;
    runs_python && options.cores.total() > 1 && !config.deterministic
}
