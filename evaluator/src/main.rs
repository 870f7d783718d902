//! The `spar-evaluator` binary.

use std::process::ExitCode;

use clap::Parser;
use spar_evaluator::Options;
use spar_protocol::{Cores, InferenceSite, ServerUrl, process};
use spar_search::Registry;

/// Gates a spar server's new generations against its champion
#[derive(Parser)]
#[command(version)]
struct Args {
    /// The server, such as http://127.0.0.1:7727
    #[arg(long, value_name = "URL", env = "SPAR_SERVER")]
    server: ServerUrl,
    /// Where the networks run
    #[arg(long, default_value = "server", env = "SPAR_INFERENCE")]
    inference: InferenceSite,
}

fn main() -> ExitCode {
    let Args { server, inference } = Args::parse();
    let options = Options { cores: Cores::new(None), inference };
    process::run_role(|stop| spar_evaluator::run(&server, &options, &Registry::builtin(), stop))
}
