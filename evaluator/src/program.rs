//! The command line of `spar-evaluator`.

use std::process::ExitCode;

use clap::Parser;
use spar_config::InferenceSite;
use spar_search::Registry;
use spar_worker::{
    Cores, JoinArgs, command_line,
    process::{self, ProcessArgs},
};

use crate::{LadderArgs, Options};

/// Tests a spar server's new generations against its champion (gating), and plays the games that give champions an Elo rating
#[derive(Parser)]
#[command(version)]
struct Args {
    #[command(flatten)]
    join: JoinArgs,
    /// Where positions are evaluated: by the server, or on this host's CPU
    #[arg(long, default_value = "server", env = "SPAR_INFERENCE")]
    inference: InferenceSite,
    #[command(flatten)]
    ladder: LadderArgs,
    #[command(flatten)]
    process: ProcessArgs,
}

/// The program's command line, for man pages, completions and the manual.
pub fn command() -> clap::Command {
    <Args as clap::CommandFactory>::command()
}

/// Runs `spar-evaluator`, with the games of `registry`.
pub fn main(registry: &Registry) -> ExitCode {
    let Args { join, inference, ladder, process } = command_line::parse::<Args>();
    let options = Options { cores: Cores::new(None), inference, ladder, shared_process: None };
    process::run_role(process, |stop| {
        let (server, games) = join.read(registry)?;
        crate::run(&server, &options, &games, stop)
    })
}
