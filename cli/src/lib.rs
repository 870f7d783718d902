//! spar as a library: implement [`Game`], and hand it to [`main`].
//!
//! The crate's `build.rs` must call `spar_link::libtorch()`. `docs/own-game.md` is the tutorial.
//!
//! What this crate documents keeps working in later releases. The `spar-*` crates that it builds on are its insides,
//! and may change; `docs/compatibility.md` lists the exceptions.

mod analyze;
mod arrays;
mod backup;
mod bench;
mod board;
mod check;
mod commands;
mod compare;
mod config;
mod contest;
mod control;
mod device_arg;
mod doctor;
mod engine;
mod exam;
mod export;
mod files;
mod fork;
mod games;
mod help_files;
mod import;
mod interrupt;
mod lines;
mod model_arg;
mod play;
mod progress;
mod repair;
mod roles;
mod solve;
mod stage_list;
mod stages;
mod status;
mod sweep;
mod target;
mod train;
mod view;

use std::{env, path::PathBuf, process::ExitCode};

#[doc(hidden)]
pub use help_files::programs;
pub use spar_games::{
    Action, ExhaustiveSolver, Footprint, Game, Geometry, Goal, Grid, Look, Outcome, Patience, Player,
    Position, Solution, Solver, Symmetry, bits, conformance, square_name,
};
pub use spar_search::Registry;

/// The whole of spar, for these games.
///
/// Under a name that ends in `-server`, `-selfplay`, `-optimizer` or `-evaluator`, as a link can give it, the program
/// is that role. Under any other it is the `spar` command.
pub fn main(registry: &Registry) -> ExitCode {
    let name = PathBuf::from(env::args_os().next().unwrap_or_default());
    match name.file_stem().and_then(|name| name.to_str()?.rsplit_once('-')).map(|(_, role)| role) {
        Some("server") => spar_server::main(registry),
        Some("selfplay") => spar_selfplay::main(registry),
        Some("optimizer") => spar_optimizer::main(registry),
        Some("evaluator") => spar_evaluator::main(registry),
        _ => commands::main(registry),
    }
}
