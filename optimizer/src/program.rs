//! The command line of `spar-optimizer`.

use std::{num::NonZero, process::ExitCode, time::Duration};

use clap::Parser;
use spar_config::ConfigError;
use spar_device::{Device, FastPathArgs, GpuMemory, Launch};
use spar_search::Registry;
use spar_worker::{
    Cores, JoinArgs, command_line,
    process::{self, ProcessArgs},
};

use crate::{
    libtorch,
    role::{self, Options},
};

const RANKS: &str = "To train on several ranks, start it with `torchrun --no-python`, or set WORLD_SIZE, RANK, \
                     LOCAL_RANK, MASTER_ADDR and MASTER_PORT.";

/// Trains on a spar server's games, and publishes new generations to it
#[derive(Parser)]
#[command(version, after_help = RANKS)]
struct Args {
    #[command(flatten)]
    join: JoinArgs,
    /// Where to train: auto, cpu, cuda or cuda:N; without a number, a host's ranks take its GPUs in turn
    #[arg(long, default_value = "auto", env = "SPAR_DEVICE")]
    device: Device,
    #[command(flatten)]
    memory: GpuMemory,
    #[command(flatten)]
    gpu: FastPathArgs,
    /// The most CPU threads to train on [default: half of the cores, divided among the host's ranks]
    #[arg(long, value_name = "N", env = "SPAR_THREADS")]
    threads: Option<NonZero<u16>>,
    /// How long to wait for a silent rank before the process group fails
    #[arg(long, value_name = "DURATION", default_value = "60s", env = "SPAR_RANK_TIMEOUT", value_parser = parse_timeout)]
    rank_timeout: Duration,
    /// All-reduce the ranks' gradients through NCCL instead of Gloo; each rank needs a GPU of its own
    #[arg(long, env = "SPAR_NCCL", value_parser = clap::builder::BoolishValueParser::new())]
    nccl: bool,
    #[command(flatten)]
    process: ProcessArgs,
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    let time = spar_config::parse_time(text)?;
    if (2..=86_400).contains(&time.as_secs()) { Ok(time) } else { Err("it must be from 2s to 24h".into()) }
}

impl Args {
    fn launch(&self) -> Result<Option<Launch>, ConfigError> {
        if self.nccl {
            libtorch::expect_nccl()?;
        }
        let size = Launch::world_size()?;
        if size == 1 {
            return Ok(None);
        }
        libtorch::expect_ranks()?;
        Ok(Some(Launch { timeout: self.rank_timeout, nccl: self.nccl, ..Launch::from_environment(size)? }))
    }
}

/// The program's flags, for generating its reference and completions.
pub fn command() -> clap::Command {
    <Args as clap::CommandFactory>::command()
}

/// The whole program, for these games.
pub fn main(registry: &Registry) -> ExitCode {
    let args = command_line::parse::<Args>();
    process::run_role(args.process, |stop| {
        args.memory.enforce()?;
        let (server, games) = args.join.read(registry)?;
        let launch = args.launch()?;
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
        role::run(&server, &options, &games, stop)
    })
}
