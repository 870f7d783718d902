//! `spar check`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use spar_search::Registry;
use spar_server::RunReader;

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
    let audit = RunReader::open(&args.run)?.audit(registry)?;
    let report = match audit.problems.as_slice() {
        _ if args.json => serde_json::to_string(&audit)?,
        [] => format!("whole: {} games replayed, {} models verified", audit.games, audit.models),
        problems => problems.join("\n"),
    };
    // The verdict outranks a closed pipe.
    let printed = writeln!(io::stdout(), "{report}");
    ensure!(audit.problems.is_empty(), "{} is damaged: {}", args.run.display(), audit.problems[0]);
    Ok(printed?)
}
