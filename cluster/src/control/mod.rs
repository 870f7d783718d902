//! The `spar cluster` command: reads the cluster file, works out each host's jobs, and sends them to the agents.

mod args;
mod checked;
mod cluster;
mod commands;
mod file;
mod layout;
mod ssh;
mod started;
mod table;
mod tunnels;

pub use args::Command;
pub use commands::run;
