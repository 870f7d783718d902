//! `spar doctor`: one check after another, each of which says what to do if it fails.

mod host;
mod learning;
mod rules;

use std::{
    io::{self, Write},
    net::SocketAddr,
    path::PathBuf,
};

use anyhow::{Result, ensure};
use spar_device::{Device, FastPathArgs, Target};
use spar_search::Registry;
use spar_worker::process;

pub(crate) use self::rules::warn_of_faults;
use crate::{files, libtorch};

#[derive(clap::Args)]
pub struct Args {
    /// The game to check [default: reversi]
    #[arg(long)]
    game: Option<String>,
    /// A torch.nn.Module to check in place of the built-in network; only in the Python package
    #[arg(long, value_name = "FILE.py:CLASS")]
    network: Option<String>,
    /// The device to check: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto", env = "SPAR_DEVICE")]
    device: Device,
    #[command(flatten)]
    gpu: FastPathArgs,
    /// Where runs will be kept
    #[arg(long, value_name = "DIR", default_value = "runs", env = "SPAR_RUN")]
    run: PathBuf,
    /// Where the server will listen
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7727", env = "SPAR_LISTEN")]
    listen: SocketAddr,
}

/// Runs a check, prints its line, and returns whether it passed. A check returns what it found, or an error with advice.
fn report(name: &str, check: impl FnOnce() -> Result<String>) -> Result<bool> {
    let (passed, text) = match process::catching(check) {
        Ok(found) => (true, found),
        Err(error) => (false, format!("{error:#}")),
    };
    writeln!(io::stdout(), "{:<6}{name:<10}{text}", if passed { "ok" } else { "FAIL" })?;
    Ok(passed)
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let game = args
        .game
        .as_ref()
        .map_or_else(|| Ok(registry.default_game()), |name| files::find_game(name, registry))?;
    let library_works = match libtorch::LIBRARY_CHECK {
        Some(check) => report("libtorch", check)?,
        None => true,
    };
    let has_device = library_works && report("device", || host::device(args.device))?;
    let has_disk = report("disk", || host::disk(&args.run))?;
    let has_port = report("port", || host::port(args.listen))?;
    let conforms = report("rules", || rules::check(&game.rules))?;
    let target =
        || anyhow::Ok(Target { device: libtorch::resolve(args.device)?, policy: args.gpu.fast_paths });
    let mut passed = has_disk && has_port && has_device && conforms;
    // The remaining checks need the device and the rules, and would only repeat their failure.
    if has_device && conforms {
        passed &= report("backends", || learning::backends(&game, target()?, registry))?;
        passed &= report("network", || learning::fit(&game, args.network.as_deref(), target()?, registry))?;
        passed &= report("loop", || learning::whole_loop(target()?))?;
    }
    ensure!(passed, "some checks failed");
    Ok(())
}
