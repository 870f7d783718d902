//! `spar repair`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use serde_json::json;
use spar_run::{Repair, begun_stages, stage_list};
use spar_search::Registry;
use spar_worker::Token;

use crate::terminal::interrupt;

#[derive(clap::Args)]
pub struct Args {
    /// The run's directory; it must not be training
    #[arg(long, value_name = "DIR", env = "SPAR_RUN")]
    run: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    interrupt::clean_up_on_signals()?;
    let mut notes = Vec::new();
    let mut originals = Vec::new();
    let mut runs = vec![args.run.clone()];
    let mut _stages_lock = None;
    if stage_list::is_kept_in(&args.run) {
        _stages_lock = Some(stage_list::lock(&args.run)?);
        notes.extend(stage_list::repair(&args.run, registry)?);
        runs = begun_stages(&args.run);
    }
    let mut last = Repair::default();
    for dir in &runs {
        last = spar_run::repair(dir, registry, |file| Token::read(file).is_ok())?;
        let stage = dir.file_name().filter(|_| *dir != args.run);
        let prefix = stage.map(|name| format!("Stage {}: ", name.display())).unwrap_or_default();
        notes.extend(last.notes.iter().map(|note| format!("{prefix}{note}")));
        originals.extend(last.originals.take());
    }

    let mut out = io::stdout().lock();
    let Repair { games, models, .. } = last;
    if args.json {
        return Ok(writeln!(
            out,
            "{}",
            json!({"notes": notes, "originals": originals, "games": games, "models": models})
        )?);
    }
    for note in &notes {
        writeln!(out, "{note}")?;
    }
    for folder in &originals {
        writeln!(
            out,
            "The damaged files are in {}; delete that once you no longer want them.",
            folder.display()
        )?;
    }
    let state = if notes.is_empty() { "was whole already" } else { "is whole again" };
    Ok(writeln!(out, "{} {state}, with {games} games and {models} models", args.run.display())?)
}
