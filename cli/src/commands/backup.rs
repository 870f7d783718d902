//! `spar backup` and `spar restore`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use spar_run::{Audit, RunReader, copy_run};
use spar_search::Registry;

use crate::terminal::interrupt;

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
    interrupt::clean_up_on_signals()?;
    let copied = copy_run(from, to, registry);
    let Audit { games, models, .. } = copied.with_context(|| format!("cannot copy {}", from.display()))?;
    let step = RunReader::open(to)?.stored_status()?.step;
    Ok(writeln!(io::stdout(), "{} is whole: step {step}, {games} games and {models} models", to.display())?)
}
