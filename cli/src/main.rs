//! The `spar` command: the whole loop in one process, and the tools around a run.

mod bench;
mod check;
mod config;
mod engine;
mod model_arg;
mod progress;
mod roles;
mod status;
mod train;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use spar_protocol::process;
use spar_search::Registry;

/// Learns board games from nothing but their rules, by self-play
#[derive(Parser)]
#[command(version)]
struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Train a run, with all four roles in this process
    Train(train::Args),
    /// Show where a run stands
    Status(status::Args),
    /// Audit a run; exits 0 only if it is whole
    Check(check::Args),
    /// Play a model as an engine, on standard input and output
    Engine(engine::Args),
    /// Measure inference and self-play on this machine
    Bench(bench::Args),
    /// Print every setting with its default and its meaning
    Config(config::Args),
}

fn main() -> ExitCode {
    let (args, registry, line) = (Args::parse(), Registry::builtin(), progress::Line::new());
    process::log_to(line.log_writer());
    process::exit_code(match args.command {
        Command::Train(args) => train::run(&args, &registry, &line),
        Command::Status(args) => status::run(&args),
        Command::Check(args) => check::run(&args, &registry),
        Command::Engine(args) => engine::run(&args, &registry),
        Command::Bench(args) => bench::run(&args, &registry),
        Command::Config(args) => config::run(&args, &registry),
    })
}
