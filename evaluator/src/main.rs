//! The `spar-evaluator` binary.

use std::process::ExitCode;

use clap::Parser;
use spar_evaluator::{LadderArgs, Options};
use spar_protocol::{Cores, InferenceSite, ServerUrl, process};
use spar_search::Registry;

/// Gates a spar server's new generations against its champion, and rates its champions
#[derive(Parser)]
#[command(version)]
struct Args {
    /// The server, such as http://127.0.0.1:7727
    #[arg(long, value_name = "URL", env = "SPAR_SERVER")]
    server: ServerUrl,
    /// Where the gate's networks run
    #[arg(long, default_value = "server", env = "SPAR_INFERENCE")]
    inference: InferenceSite,
    #[command(flatten)]
    ladder: LadderArgs,
}

fn main() -> ExitCode {
    let Args { server, inference, ladder } = Args::parse();
    let options = Options { cores: Cores::new(None), inference, ladder };
    process::run_role(|stop| spar_evaluator::run(&server, &options, &Registry::builtin(), stop))
}
