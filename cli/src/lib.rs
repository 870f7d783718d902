//! spar as a library: implement [`Game`] or [`GeneralGame`](general::GeneralGame), and hand it to [`main`].
//!
//! With libtorch, the crate's `build.rs` must call `spar_link::libtorch()`. `docs/own-game.md` is the tutorial.
//!
//! The default feature `libtorch` provides GPUs and several ranks. To train on a CPU with no libtorch, Python or C++
//! compiler, depend on this crate with `default-features = false`; that call then does nothing, and may be left out.
//!
//! What this crate documents keeps working in later releases. The `spar-*` crates that it builds on are its insides,
//! and may change; `docs/compatibility.md` lists the exceptions.

mod args;
mod commands;
mod files;
#[cfg_attr(not(feature = "libtorch"), path = "light.rs")]
mod libtorch;
mod terminal;

use std::{env, path::PathBuf, process::ExitCode};

#[doc(hidden)]
pub use args::model::read as read_model;
#[doc(hidden)]
pub use commands::help_files::programs;
pub use spar_games::{
    Action, ExhaustiveSolver, Footprint, Game, Geometry, Goal, Grid, Look, Outcome, Patience, Player,
    Position, Rules, Solution, Solver, Symmetry, bits, conformance, square_name,
};
pub use spar_search::Registry;

/// Games with chance, scores, one to eight players or no board. `docs/dice-and-puzzles.md` is the tutorial.
// These names are common ones. At the top level they would clash in programs that import `spar::*` beside another glob.
pub mod general {
    pub use spar_games::{
        Cell, GeneralGame, History, Layout, Observation, Options, Picture, ReturnRange, Returns, Setup,
        SetupError, Turn,
    };
}

/// The hooks by which a game says how it is written in files. See [`Game::NOTATION`].
pub mod notation {
    pub use spar_games::notation::{
        BadEntry, Cause, Contents, Entries, FileError, FileFormat, Format, NameLists, Notation,
        PlainNotation, PositionFormat, Problem, ProblemFormat, SetUp, StoneGame, Stones, Tags, WriteError,
        WrittenGame,
    };
}

/// The whole of spar, for these games.
///
/// Under a name that ends in `-server`, `-selfplay`, `-optimizer` or `-evaluator`, as a link can give it, the program
/// is that role. Under any other it is the `spar` command.
pub fn main(registry: &Registry) -> ExitCode {
    let args = spar_interpreter::get().map_or_else(|| env::args_os().collect(), |python| python.args());
    let name = PathBuf::from(args.into_iter().next().unwrap_or_default());
    match name.file_stem().and_then(|name| name.to_str()?.rsplit_once('-')).map(|(_, role)| role) {
        Some("server") => spar_server::main(registry),
        Some("selfplay") => spar_selfplay::main(registry),
        Some("optimizer") => spar_optimizer::main(registry),
        Some("evaluator") => spar_evaluator::main(registry),
        _ => commands::main(registry),
    }
}
