//! The `spar-optimizer` binary.

use std::{num::NonZero, process::ExitCode};

use clap::Parser;
use spar_optimizer::Options;
use spar_protocol::{Cores, ServerUrl, process};
use spar_search::Registry;
use spar_torch::Device;

/// Trains on a spar server's games, and publishes new generations to it
#[derive(Parser)]
#[command(version)]
struct Args {
    /// The server, such as http://127.0.0.1:7727
    #[arg(long, value_name = "URL", env = "SPAR_SERVER")]
    server: ServerUrl,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto", env = "SPAR_DEVICE")]
    device: Device,
    /// The most CPU threads to train on [default: half of the cores]
    #[arg(long, value_name = "N", env = "SPAR_THREADS")]
    threads: Option<NonZero<u16>>,
}

fn main() -> ExitCode {
    let Args { server, device, threads } = Args::parse();
    // libtorch's threads wait for one another, so they crawl if they have to share cores with other roles.
    let half = NonZero::new(Cores::new(None).total().div_ceil(2) as u16);
    let options = Options { cores: Cores::new(threads.or(half)), device };
    process::run_role(|stop| spar_optimizer::run(&server, &options, &Registry::builtin(), stop))
}
