//! The `spar-agent` binary.

use std::{ffi::OsString, path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};
use spar_cluster::{agent, supervisor};
use spar_protocol::process;

/// Starts and stops roles on this host for `spar cluster`, which runs it over ssh
#[derive(Parser)]
#[command(version)]
struct Args {
    #[command(subcommand)]
    stage: Option<Stage>,
}

#[derive(Subcommand)]
enum Stage {
    #[command(hide = true)]
    Supervise { folder: PathBuf },
    #[command(hide = true)]
    Become {
        supervisor: i32,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

fn main() -> ExitCode {
    process::exit_code(match Args::parse().stage {
        None => agent::answer(),
        Some(Stage::Supervise { folder }) => supervisor::supervise(&folder),
        Some(Stage::Become { supervisor, command }) => supervisor::become_job(supervisor, &command),
    })
}
