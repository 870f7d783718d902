//! The command line of `spar-optimizer`.

use std::{env, num::NonZero, process::ExitCode, time::Duration};

use clap::Parser;
use spar_protocol::{
    Cores, JoinArgs,
    config::ConfigError,
    process::{self, ProcessArgs},
};
use spar_search::Registry;
use spar_torch::{Device, FastPathArgs, GpuMemory, Launch};

use crate::Options;

const RANKS: &str = "To train on several ranks, start it with `torchrun --no-python`, or set WORLD_SIZE, RANK, \
                     LOCAL_RANK, MASTER_ADDR and MASTER_PORT.";

/// Trains on a spar server's games, and publishes new generations to it
#[derive(Parser)]
#[command(version, after_help = RANKS)]
struct Args {
    #[command(flatten)]
    join: JoinArgs,
    /// auto, cpu, cuda or cuda:N; without a number, a host's ranks take its GPUs in turn
    #[arg(long, default_value = "auto", env = "SPAR_DEVICE")]
    device: Device,
    #[command(flatten)]
    memory: GpuMemory,
    #[command(flatten)]
    gpu: FastPathArgs,
    /// The most CPU threads to train on [default: half of the cores, divided among the host's ranks]
    #[arg(long, value_name = "N", env = "SPAR_THREADS")]
    threads: Option<NonZero<u16>>,
    /// A rank that is silent for this long counts as lost
    #[arg(long, value_name = "DURATION", default_value = "60s", env = "SPAR_RANK_TIMEOUT", value_parser = parse_timeout)]
    rank_timeout: Duration,
    /// Sum the ranks' gradients through NCCL instead of Gloo; each rank needs a GPU of its own
    #[arg(long, env = "SPAR_NCCL", value_parser = clap::builder::BoolishValueParser::new())]
    nccl: bool,
    #[command(flatten)]
    process: ProcessArgs,
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    let time = process::parse_time(text)?;
    if (2..=86_400).contains(&time.as_secs()) { Ok(time) } else { Err("it must be from 2s to 24h".into()) }
}

impl Args {
    fn launch(&self) -> Result<Option<Launch>, ConfigError> {
        if self.nccl && !spar_torch::HAS_NCCL {
            return Err(ConfigError::new(
                "--nccl",
                "this build has no NCCL; build it with `make build NCCL=1`",
            ));
        }
        let launch = Launch::read(|name| env::var(name).ok());
        let mut launch = launch.map_err(|error| ConfigError::new(error.variable, error.problem))?;
        if let Some(launch) = &mut launch {
            (launch.timeout, launch.nccl) = (self.rank_timeout, self.nccl);
        }
        Ok(launch)
    }
}

/// Its flags and their help.
pub fn command() -> clap::Command {
    <Args as clap::CommandFactory>::command()
}

/// The whole program, for these games.
pub fn main(registry: &Registry) -> ExitCode {
    let args = Args::parse();
    process::run_role(args.process, |stop| {
        args.memory.enforce()?;
        let ((server, games), launch) = (args.join.read(registry)?, args.launch()?);
        // libtorch's threads wait for one another, so they crawl if they have to share cores with other roles.
        let sharers = 2 * launch.as_ref().map_or(1, |launch| usize::from(launch.local_size));
        let share = NonZero::new(Cores::new(None).total().div_ceil(sharers) as u16);
        let options = Options {
            cores: Cores::new(args.threads.or(share)),
            device: args.device,
            fast_paths: args.gpu.fast_paths,
            launch,
            shared_process: None,
        };
        crate::run(&server, &options, &games, stop)
    })
}
