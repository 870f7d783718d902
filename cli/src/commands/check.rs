//! `spar check`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use spar_run::{Damaged, RunReader, stage_list};
use spar_search::Registry;

#[derive(clap::Args)]
pub struct Args {
    /// The run's directory; it may be training
    #[arg(long, value_name = "DIR", env = "SPAR_RUN")]
    run: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let mut audit = RunReader::open(&args.run)?.audit(registry)?;
    if stage_list::is_kept_in(&args.run) {
        audit.problems.extend(stage_list::read(&args.run, registry).err().map(|error| format!("{error:#}")));
    }
    let report = match audit.problems.as_slice() {
        _ if args.json => serde_json::to_string(&audit)?,
        [] => format!("whole: {} games replayed, {} models verified", audit.games, audit.models),
        problems => problems.join("\n"),
    };
    // The verdict outranks a closed pipe.
    let printed = writeln!(io::stdout(), "{report}");
    if let Some(problem) = audit.problems.first() {
        return Err(Damaged::new(&args.run, problem).into());
    }
    Ok(printed?)
}
