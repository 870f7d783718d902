//! The `spar` command: the whole loop in one process, and the tools around a run.

pub(crate) mod analyze;
pub(crate) mod backup;
pub(crate) mod bench;
pub(crate) mod check;
pub(crate) mod compare;
pub(crate) mod config;
pub(crate) mod control;
pub(crate) mod dashboard;
pub(crate) mod doctor;
pub(crate) mod engine;
pub(crate) mod exam;
pub(crate) mod export;
pub(crate) mod fork;
pub(crate) mod games;
pub(crate) mod help_files;
pub(crate) mod matches;
pub(crate) mod play;
pub(crate) mod repair;
pub(crate) mod solve;
pub(crate) mod status;
pub(crate) mod sweep;
pub(crate) mod train;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use spar_search::Registry;
use spar_worker::{
    command_line,
    process::{self, ProcessArgs},
};

use crate::terminal::progress;

/// Learns board games, dice games and puzzles by self-play, and tells you how strong it has become
#[derive(Parser)]
#[command(version)]
struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    process: ProcessArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Train a run, with all four roles in this process
    Train(train::Args),
    /// Show a run's progress, strength and workers
    Status(status::Args),
    /// Pause, resume or stop a live run, choose its champion, or change its settings
    Control(control::Args),
    /// Serve a run's dashboard, without training it
    Dashboard(dashboard::DashboardArgs),
    /// Write a run as one HTML file
    Report(dashboard::WriteArgs),
    /// Write a run's curves as CSV
    Metrics(dashboard::WriteArgs),
    /// Start a new run from a generation of another, or from a model file
    Fork(fork::Args),
    /// Compare runs with each other, or one run with its own past, by playing their models
    Compare(compare::Args),
    /// Train a grid of settings over several seeds, and compare them
    Sweep(sweep::Args),
    /// Check this installation, and a game's rules
    Doctor(doctor::Args),
    /// Check a run's database and files for damage; exits 0 only if there is none
    Check(check::Args),
    /// Salvage what is intact in a damaged run, so that it can be resumed
    Repair(repair::Args),
    /// Copy a run, even while it trains, and audit the copy
    Backup(backup::BackupArgs),
    /// Make a run from a backup, without changing the backup
    Restore(backup::RestoreArgs),
    /// Start, watch and stop a run on several hosts, over ssh
    #[command(subcommand)]
    Cluster(spar_cluster::Command),
    /// Run a model as a GTP, NBoard or JSON engine, on standard input and output
    Engine(engine::Args),
    /// Play against a model in the terminal
    Play(play::Args),
    /// Show a position's candidate moves, and mark the mistakes that led to it
    Analyze(analyze::Args),
    /// Grade a model's moves on solved positions
    Exam(exam::Args),
    /// Play a match with a player for each seat, and estimate their scores and mean returns
    #[command(after_help = matches::PLAYERS)]
    Match(matches::MatchArgs),
    /// Play a round robin or a gauntlet, and rate the players
    #[command(after_help = matches::PLAYERS)]
    Tournament(matches::TournamentArgs),
    /// Solve positions exactly
    Solve(solve::Args),
    /// Write a model as ONNX or safetensors
    Export(export::Args),
    /// Convert game files, and move games out of and into a run
    #[command(subcommand)]
    Games(games::Command),
    /// Measure inference and self-play on this machine
    Bench(bench::Args),
    /// Print every setting with its default and its meaning
    Config(config::Args),
    /// Write man pages and shell completions
    HelpFiles(help_files::Args),
}

pub fn command() -> clap::Command {
    <Args as clap::CommandFactory>::command()
}

pub fn main(registry: &Registry) -> ExitCode {
    let args = command_line::parse::<Args>();
    let line = progress::StatusLine::new();
    process::log_to(args.process, line.log_writer());
    process::exit_code(process::catching(|| match args.command {
        Command::Train(args) => train::run(&args, registry, &line),
        Command::Status(args) => status::run(&args),
        Command::Control(args) => control::run(&args),
        Command::Dashboard(args) => dashboard::dashboard(&args, registry),
        Command::Report(args) => dashboard::report(&args, registry),
        Command::Metrics(args) => dashboard::metrics(&args, registry),
        Command::Fork(args) => fork::run(&args, registry),
        Command::Compare(args) => compare::run(&args, registry, &line),
        Command::Sweep(args) => sweep::run(&args, registry, &line),
        Command::Doctor(args) => doctor::run(&args, registry),
        Command::Check(args) => check::run(&args, registry),
        Command::Repair(args) => repair::run(&args, registry),
        Command::Backup(args) => backup::back_up(&args, registry),
        Command::Restore(args) => backup::restore(&args, registry),
        Command::Cluster(command) => spar_cluster::run(&command, registry),
        Command::Engine(args) => engine::run(&args, registry),
        Command::Play(args) => play::run(&args, registry),
        Command::Analyze(args) => analyze::run(&args, registry),
        Command::Exam(args) => exam::run(&args, registry),
        Command::Match(args) => matches::run_match(&args, registry, &line),
        Command::Tournament(args) => matches::run_tournament(&args, registry, &line),
        Command::Solve(args) => solve::run(&args, registry),
        Command::Export(args) => export::run(&args, registry),
        Command::Games(command) => games::run(&command, registry),
        Command::Bench(args) => bench::run(&args, registry),
        Command::Config(args) => config::run(&args, registry),
        Command::HelpFiles(args) => help_files::run(&args),
    }))
}
