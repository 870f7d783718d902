//! The command line of `spar-server`.

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, parser::ValueSource};
use spar_config::ConfigError;
use spar_memory::Workload;
use spar_search::Registry;
use spar_worker::{
    Endpoint, JoinArgs, command_line,
    process::{self, ProcessArgs},
};

use super::{
    inference_server::InferenceServer,
    plan::{Plan, ServerArgs},
    server::Server,
};
use crate::inference::processors::Processor;

/// Serves one spar run: its games, its models, batched inference and the dashboard
#[derive(Parser)]
#[command(version)]
struct Args {
    #[command(flatten)]
    server: ServerArgs,
    /// Hold no run, and only answer positions for the run at this server
    #[arg(long, value_name = "URL", env = "SPAR_JOIN", conflicts_with_all = ["time", "config", "set", "seed"])]
    join: Option<Endpoint>,
    /// With --join, where workers reach this server [default: its address on the route to the run's server]
    #[arg(long, value_name = "URL", env = "SPAR_ADVERTISE", requires = "join")]
    advertise: Option<Endpoint>,
    /// Run no network and answer every position with zeros, for load tests
    #[arg(long)]
    null_backend: bool,
    #[command(flatten)]
    process: ProcessArgs,
}

/// Its flags and their help.
pub fn command() -> clap::Command {
    Args::command()
}

/// The whole program, for these games.
pub fn main(registry: &Registry) -> ExitCode {
    let matches = command_line::matches(Args::command());
    let Args { server: args, join, advertise, null_backend, process } =
        Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    process::run_role(process, |stop| {
        args.memory.enforce()?;
        let processors = if null_backend { Processor::Null.into() } else { args.processors()? };
        let Some(server) = join else {
            let workload = Workload { stores_run: true, ..processors.workload()? };
            let plan = Plan { processors, workload, ..Plan::new(&args, registry)? };
            plan.examine_python_game()?;
            let server = Server::start(plan)?;
            tracing::info!("listening on {}", server.url());
            server.wait(stop);
            return server.shut_down();
        };
        if matches.value_source("run") == Some(ValueSource::CommandLine) {
            return Err(ConfigError::new("--run", "a server that joins another holds no run").into());
        }
        let (home, games) =
            JoinArgs { server, token: args.listen.token, game: args.overrides.game }.read(registry)?;
        InferenceServer {
            processors,
            listen: args.listen.listen,
            allowed_hosts: args.listen.allow_host,
            advertise,
        }
        .run(&home, &games, stop)
    })
}
