//! The command line of `spar-evaluator`.

use std::process::ExitCode;

use clap::Parser;
use spar_protocol::{
    Cores, InferenceSite, JoinArgs,
    process::{self, ProcessArgs},
};
use spar_search::Registry;

use crate::{LadderArgs, Options};

/// Gates a spar server's new generations against its champion, and rates its champions
#[derive(Parser)]
#[command(version)]
struct Args {
    #[command(flatten)]
    join: JoinArgs,
    /// Where the networks of the gate and the ladder run
    #[arg(long, default_value = "server", env = "SPAR_INFERENCE")]
    inference: InferenceSite,
    #[command(flatten)]
    ladder: LadderArgs,
    #[command(flatten)]
    process: ProcessArgs,
}

/// Its flags and their help.
pub fn command() -> clap::Command {
    <Args as clap::CommandFactory>::command()
}

/// The whole program, for these games.
pub fn main(registry: &Registry) -> ExitCode {
    let Args { join, inference, ladder, process } = Args::parse();
    let options = Options { cores: Cores::new(None), inference, ladder, shared_process: None };
    process::run_role(process, |stop| {
        let (server, games) = join.read(registry)?;
        crate::run(&server, &options, &games, stop)
    })
}
