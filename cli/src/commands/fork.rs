//! `spar fork`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use spar_config::{Config, ConfigError, Hardware, Overrides, Source};
use spar_run::{Fork, ForkedGames, Origin, RunReader};
use spar_search::Registry;
use spar_server::{Processor, Processors};

use crate::{args::model, terminal::interrupt};

#[derive(clap::Args)]
pub struct Args {
    /// A run directory (its champion), DIR@N (generation N) or a model file; the run may be training
    parent: PathBuf,
    /// The new run's directory
    #[arg(long, value_name = "DIR")]
    run: PathBuf,
    /// Also copy the games that the parent has, or had when it published generation N
    #[arg(long)]
    games: bool,
    #[command(flatten)]
    overrides: Overrides,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    interrupt::clean_up_on_signals()?;
    if args.parent.is_file() {
        if args.games {
            return Err(ConfigError::new("--games", "a model file has no games; name its run instead").into());
        }
        let (model, _) = model::load(&args.parent, registry)?;
        let origin = Origin::of_file(model, &args.parent)?;
        let defaults = Source::for_model(origin.model()).resolve(registry, Hardware::Cpu)?;
        return make(args, origin, &defaults, None, registry);
    }
    let (dir, generation) = match model::generation_of(&args.parent) {
        Some((dir, generation)) if !args.parent.exists() => (dir, Some(generation)),
        _ => (args.parent.clone(), None),
    };
    let parent = RunReader::open(&dir)?;
    let existing = std::path::absolute(&args.run)?.ancestors().find_map(|folder| folder.canonicalize().ok());
    ensure!(
        !existing.is_some_and(|folder| dir.canonicalize().is_ok_and(|dir| folder.starts_with(dir))),
        "a fork cannot lie inside its parent"
    );
    let origin = Origin::of_run(&parent, generation)?;
    let last_game = match generation {
        Some(generation) => parent.generation(generation)?.map_or(0, |info| info.games),
        None => parent.stored_status()?.games,
    };
    make(
        args,
        origin,
        parent.config(),
        args.games.then_some(ForkedGames { run: &parent, last: last_game }),
        registry,
    )
}

/// Makes the fork with the settings of `base` and the user's changes, and prints what it is.
fn make(
    args: &Args,
    origin: Origin,
    base: &Config,
    games: Option<ForkedGames<'_>>,
    registry: &Registry,
) -> Result<()> {
    // The size that it has grown to is where it starts, and asking for less is a mistake.
    let config = base.overlaid(&Source::for_model(origin.model()).then(&args.overrides.read()?), registry)?;
    let from = registry.get_for_model(&base.game, origin.model().shape().geometry)?.rules;
    let to = registry.get(&config.game)?.rules;
    config
        .expect_start(&from, origin.model().shape(), &to)
        .map_err(|why| ConfigError::new("the fork", why))?;

    let settings = &Source::of_config(&config, "the fork's config");
    let host = &Processors::from(Processor::Cpu).host();
    let made = Fork { origin, settings, games, host }.make(&args.run, registry)?;
    let mut out = io::stdout().lock();
    writeln!(out, "{:?} starts {made}", args.run)?;
    for (key, old, new) in base.differences(&config) {
        writeln!(out, "{key} changes from {old} to {new}")?;
    }
    Ok(())
}
