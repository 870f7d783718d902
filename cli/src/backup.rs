//! `spar backup` and `spar restore`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use spar_search::Registry;
use spar_server::{Audit, PartialDir, RunReader, begun_stages};

use crate::{interrupt, stage_list};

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
    let copied = if stage_list::is_kept_in(from) {
        copy_stages(from, to, registry)
    } else {
        RunReader::open(from)?.copy_to(to, registry)
    };
    let Audit { games, models, .. } = copied.with_context(|| format!("cannot copy {}", from.display()))?;
    let step = RunReader::open(to)?.status()?.step;
    Ok(writeln!(io::stdout(), "{} is whole: step {step}, {games} games and {models} models", to.display())?)
}

/// The list, and every stage that has begun. Returns the audit of the latest.
fn copy_stages(from: &Path, to: &Path, registry: &Registry) -> Result<Audit> {
    let stages = begun_stages(from);
    ensure!(!stages.is_empty(), "no stage has begun");
    let partial = PartialDir::beside(to)?;
    stage_list::copy(from, partial.path(), registry)?;
    let mut audit = Audit::default();
    for stage in stages {
        audit =
            RunReader::open(&stage)?.copy_to(&partial.path().join(stage.strip_prefix(from)?), registry)?;
    }
    partial.finish()?;
    Ok(audit)
}
