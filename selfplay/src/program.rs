//! The command line of `spar-selfplay`.

use std::{num::NonZero, process::ExitCode};

use clap::Parser;
use spar_protocol::{
    Cores, InferenceSite, JoinArgs,
    process::{self, ProcessArgs},
};
use spar_search::Registry;

use crate::Options;

/// Plays training games for a spar server, and waits for it whenever it is away
#[derive(Parser)]
#[command(version)]
struct Args {
    #[command(flatten)]
    join: JoinArgs,
    /// Threads that play [default: one a core]
    #[arg(long, value_name = "N", env = "SPAR_THREADS")]
    threads: Option<NonZero<u16>>,
    /// Where the network runs
    #[arg(long, default_value = "server", env = "SPAR_INFERENCE")]
    inference: InferenceSite,
    /// Games that each thread plays at once; more hide a long round trip [default: the run's selfplay.games_per_thread]
    #[arg(long, value_name = "N", env = "SPAR_GAMES_PER_THREAD", value_parser = clap::value_parser!(u16).range(1..=4096))]
    games_per_thread: Option<u16>,
    #[command(flatten)]
    process: ProcessArgs,
}

/// Its flags and their help.
pub fn command() -> clap::Command {
    <Args as clap::CommandFactory>::command()
}

/// The whole program, for these games.
pub fn main(registry: &Registry) -> ExitCode {
    let Args { join, threads, inference, games_per_thread, process } = Args::parse();
    let options = Options { cores: Cores::new(threads), inference, games_per_thread, shared_process: None };
    process::run_role(process, |stop| {
        let (server, games) = join.read(registry)?;
        crate::run(&server, &options, &games, stop)
    })
}
