//! `spar train`.

mod args;
mod local;
pub(crate) mod roles;
mod stages;
mod summary;

use std::io::{self, Write};

use anyhow::Result;
use spar_search::Registry;

use crate::terminal::progress;

pub use self::{
    args::Args,
    local::{AfterStop, LocalTraining},
};

pub fn run(args: &Args, registry: &Registry, line: &progress::StatusLine) -> Result<()> {
    let training = LocalTraining::new(args, registry, line)?;
    let settings = args.server.overrides.read()?;
    if let Some(stages) = stages::find(&args.server, &settings, registry)? {
        return stages::run(&stages, &training);
    }
    let core_time = args.server.time.map(|time| spar_config::core_time(time, Some(training.cores.total())));
    let plan = training.plan(&args.server, &settings, core_time)?;
    training.check(&plan.run.config)?;
    if args.dry_run {
        let comments: String =
            summary::describe(&plan, &training.cores).iter().map(|line| format!("# {line}\n")).collect();
        return Ok(write!(io::stdout(), "{comments}\n{}", plan.run.config.to_toml())?);
    }
    training.train(&plan, &mut io::stdout())
}
