//! `spar backup` and `spar restore`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use spar_search::Registry;
use spar_server::RunReader;

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The run's directory; it may be training
    #[arg(long, value_name = "DIR", env = "SPAR_RUN")]
    run: PathBuf,
    /// The directory to make
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// What `spar backup` made
    backup: PathBuf,
    /// The run's directory to make
    #[arg(long, value_name = "DIR", env = "SPAR_RUN")]
    run: PathBuf,
}

pub fn back_up(args: &BackupArgs, registry: &Registry) -> Result<()> {
    copy(&args.run, &args.output, registry)
}

pub fn restore(args: &RestoreArgs, registry: &Registry) -> Result<()> {
    copy(&args.backup, &args.run, registry)
}

fn copy(from: &Path, to: &Path, registry: &Registry) -> Result<()> {
    let copied = RunReader::open(from)?.copy_to(to, registry);
    let audit = copied.with_context(|| format!("cannot copy {}", from.display()))?;
    let step = RunReader::open(to)?.status()?.step;
    let (to, games, models) = (to.display(), audit.games, audit.models);
    Ok(writeln!(io::stdout(), "{to} is whole: step {step}, {games} games and {models} models")?)
}
