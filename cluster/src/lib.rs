//! `spar cluster`: a run on several hosts, started over the system's ssh.
//!
//! ssh always runs one fixed command, which starts `spar-agent`. All else travels as JSON on its standard input, so
//! no name, path or token is ever shell text or an argument. Nothing here needs libtorch.

pub mod agent;
mod commands;
mod file;
mod jobs;
mod layout;
mod ssh;
mod state;
pub mod supervisor;

pub use commands::{Command, run};
