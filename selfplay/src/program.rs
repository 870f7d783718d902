//! The command line of `spar-selfplay`.

use std::{num::NonZero, process::ExitCode};

use clap::Parser;
use spar_config::InferenceSite;
use spar_search::Registry;
use spar_worker::{
    Cores, JoinArgs, command_line,
    process::{self, ProcessArgs},
};

use crate::Options;

/// Plays self-play games for a spar server and uploads them, reconnecting whenever the server is unreachable
#[derive(Parser)]
#[command(version)]
struct Args {
    #[command(flatten)]
    join: JoinArgs,
    /// Self-play threads [default: one for each core]
    #[arg(long, value_name = "N", env = "SPAR_THREADS")]
    threads: Option<NonZero<u16>>,
    /// Where positions are evaluated: by the server, or on this host's CPU
    #[arg(long, default_value = "server", env = "SPAR_INFERENCE")]
    inference: InferenceSite,
    /// Games that each thread plays at once; raise it to hide network latency [default: the run's selfplay.games_per_thread]
    #[arg(long, value_name = "N", env = "SPAR_GAMES_PER_THREAD", value_parser = clap::value_parser!(u16).range(1..=4096))]
    games_per_thread: Option<u16>,
    #[command(flatten)]
    process: ProcessArgs,
}

/// The program's command line, for man pages, completions and the manual.
pub fn command() -> clap::Command {
    <Args as clap::CommandFactory>::command()
}

/// Runs `spar-selfplay`, with the games of `registry`.
pub fn main(registry: &Registry) -> ExitCode {
    let Args { join, threads, inference, games_per_thread, process } = command_line::parse::<Args>();
    let options = Options { cores: Cores::new(threads), inference, games_per_thread, shared_process: None };
    process::run_role(process, |stop| {
        let (server, games) = join.read(registry)?;
        crate::run(&server, &options, &games, stop)
    })
}
