//! `spar cluster`: a run on several hosts, started over the system's ssh.
//!
//! ssh always runs one fixed command, which starts `spar-agent`. All else travels as JSON on its standard input, so
//! no name, path or token is ever shell text or an argument. Nothing here needs libtorch.

mod agent;
mod args;
mod checked;
mod commands;
mod file;
mod forwardings;
mod jobs;
mod layout;
mod open_files;
mod program;
mod ssh;
mod state;
mod supervisor;
mod table;
mod tunnels;

pub use args::Command;
pub use commands::run;
pub use program::agent_main;
