//! The `spar-selfplay` binary.

use std::{num::NonZero, process::ExitCode};

use clap::Parser;
use spar_protocol::{Cores, InferenceSite, ServerUrl, process};
use spar_search::Registry;
use spar_selfplay::Options;

/// Plays training games for a spar server, and waits for it whenever it is away
#[derive(Parser)]
#[command(version)]
struct Args {
    /// The server, such as http://127.0.0.1:7727
    #[arg(long, value_name = "URL", env = "SPAR_SERVER")]
    server: ServerUrl,
    /// Threads that play [default: one a core]
    #[arg(long, value_name = "N", env = "SPAR_THREADS")]
    threads: Option<NonZero<u16>>,
    /// Where the network runs
    #[arg(long, default_value = "server", env = "SPAR_INFERENCE")]
    inference: InferenceSite,
}

fn main() -> ExitCode {
    let Args { server, threads, inference } = Args::parse();
    let options = Options { cores: Cores::new(threads), inference };
    process::run_role(|stop| spar_selfplay::run(&server, &options, &Registry::builtin(), stop))
}
