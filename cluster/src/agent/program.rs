//! The command line of `spar-agent`.

use std::{ffi::OsString, path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};
use spar_worker::process;

use super::{requests, supervisor};

/// Starts and stops roles on this host for `spar cluster`, which runs it over ssh
#[derive(Parser)]
#[command(version, name = "spar-agent")]
struct Args {
    #[command(subcommand)]
    mode: Option<Mode>,
}

#[derive(Subcommand)]
enum Mode {
    #[command(hide = true)]
    Supervise { folder: PathBuf },
    #[command(hide = true)]
    Become {
        supervisor: i32,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

/// The whole of `spar-agent`.
pub fn agent_main() -> ExitCode {
    process::exit_code(match Args::parse().mode {
        None => requests::answer(),
        Some(Mode::Supervise { folder }) => supervisor::supervise(&folder),
        Some(Mode::Become { supervisor, command }) => supervisor::become_job(supervisor, &command),
    })
}
