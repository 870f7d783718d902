//! `spar fork`, which is also how one stage follows another.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use spar_protocol::{
    api::{Generation, Parent},
    config::{ConfigError, Overrides, Source},
    frames::ImportedGame,
};
use spar_search::Registry;
use spar_server::{PartialDir, Plan, RunReader, Server, ServerArgs};
use spar_torch::Device;

use crate::{import, model_arg};

#[derive(clap::Args)]
pub struct Args {
    /// A run directory (its champion) or DIR@N (generation N); it may be training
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

pub struct Fork<'a> {
    pub parent: &'a RunReader,
    /// None is the champion.
    pub generation: Option<Generation>,
    /// The new run's network is at least as large as the model, whatever these say.
    pub settings: &'a Source,
    /// The index of the last of the parent's games to copy, if any are.
    pub last_game: Option<u64>,
    /// It chooses the defaults for what the settings leave out.
    pub device: Device,
}

impl Fork<'_> {
    /// The run appears in `to` only once it is complete. Returns what was carried over.
    pub fn make(&self, to: &Path, registry: &Registry) -> Result<String> {
        let status = self.parent.status()?;
        let generation = self.generation.unwrap_or(status.champion);
        let (model, from) = (self.parent.model(Some(generation))?, registry.get(&status.game)?.rules);
        let partial = PartialDir::beside(to)?;
        let args = ServerArgs::private(partial.path(), Overrides::default(), self.device);
        let mut plan = Plan::with_settings(&args, self.settings, registry)?;
        let (network, rules) = (&mut plan.config.network, plan.game.rules);
        (network.blocks, network.channels) =
            (network.blocks.max(model.shape().blocks), network.channels.max(model.shape().channels));
        plan.config
            .expect_start(&from, model.shape(), &rules)
            .map_err(|why| ConfigError::new("the fork", why))?;
        if self.last_game.is_some() && from.name != rules.name {
            return Err(ConfigError::new(
                "--games",
                format!("games of {} are none of {}", from.name, rules.name),
            )
            .into());
        }
        plan.expect_memory()?;
        let (model, carried) =
            model.transferred(rules.name, plan.config.shape(rules.geometry), plan.config.seed)?;
        let dir = std::path::absolute(self.parent.path())?.display().to_string();
        let inherited_steps = self.parent.generation(generation)?.map_or(0, |info| info.step)
            + status.parent.map_or(0, |parent| parent.inherited_steps);
        plan.origin = Some((model, Parent { run: status.run, dir, generation, inherited_steps }));

        let last = self.last_game.unwrap_or(0);
        // The limit is on the games that it is yet to play.
        if plan.config.stop.games > 0 {
            let first = self.parent.games()?.next().transpose()?.map_or(u64::MAX, |game| game.index);
            plan.config.stop.games += (last + 1).saturating_sub(first);
        }

        let server = Server::start(plan)?;
        let wanted =
            self.parent.games()?.take_while(|game| game.as_ref().map_or(true, |game| game.index <= last));
        let sent = import::send(
            server.url(),
            wanted.map(|game| game.map(|game| ImportedGame { copy: game.index as u32, record: game.record })),
        );
        let games = server.shut_down().and(sent)?.stored;
        partial.finish()?;
        Ok(format!("from generation {generation} of {:?}, with {games} games: {carried}", self.parent.path()))
    }
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let changes = args.overrides.read()?;
    let (dir, generation) = match model_arg::generation_of(&args.parent) {
        Some((dir, generation)) if !args.parent.exists() => (dir, Some(generation)),
        _ => (args.parent.clone(), None),
    };
    let parent = RunReader::open(&dir)?;
    let existing = std::path::absolute(&args.run)?.ancestors().find_map(|folder| folder.canonicalize().ok());
    ensure!(
        !existing.is_some_and(|folder| dir.canonicalize().is_ok_and(|dir| folder.starts_with(dir))),
        "a fork cannot lie inside its parent"
    );

    // The size that it has grown to is where it starts, and asking for less is a mistake.
    let (shape, mut settings) =
        (parent.model(generation)?.shape(), Source::text("the parent's config", &parent.config().to_toml())?);
    settings.set(
        "the model",
        "network",
        &format!("{{blocks = {}, channels = {}}}", shape.blocks, shape.channels),
    );
    let config = parent.config().overlaid(&settings.then(&changes), registry)?;
    let [from, to] = [&parent.config().game, &config.game].map(|game| registry.get(game));
    config.expect_start(&from?.rules, shape, &to?.rules).map_err(|why| ConfigError::new("the fork", why))?;

    let settings = &Source::text("the fork's config", &config.to_toml())?;
    let games = match generation {
        Some(generation) => parent.generation(generation)?.map_or(0, |info| info.games),
        None => parent.status()?.games,
    };
    let fork = Fork {
        parent: &parent,
        generation,
        settings,
        last_game: args.games.then_some(games),
        device: Device::Cpu,
    };
    let (made, mut out) = (fork.make(&args.run, registry)?, io::stdout().lock());
    writeln!(out, "{:?} starts {made}", args.run)?;
    let changes = parent.config().differences(&config);
    Ok(changes.iter().try_for_each(|(key, old, new)| writeln!(out, "{key} changes from {old} to {new}"))?)
}
