//! `spar fork`, which is also how one stage follows another.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use spar_model::Model;
use spar_protocol::{
    Config, Endpoint,
    api::{Generation, Parent},
    config::{ConfigError, Hardware, Overrides, Source},
    frames::ImportedGame,
};
use spar_search::Registry;
use spar_server::{Damaged, PartialDir, Plan, RunReader, Server, ServerArgs};
use spar_torch::Device;

use crate::{import, interrupt, model_arg};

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

/// The model that a fork starts from, and where that is from.
pub struct Origin {
    model: Model,
    parent: Parent,
}

impl Origin {
    /// A generation of a run, or its champion.
    pub fn of_run(run: &RunReader, generation: Option<Generation>) -> Result<Self> {
        let status = run.status()?;
        let generation = generation.unwrap_or(status.champion);
        let model = run.model(Some(generation))?;
        let dir = std::path::absolute(run.path())?.display().to_string();
        let own_steps = run.generation(generation)?.map_or(0, |info| info.step);
        let inherited_steps = own_steps + status.parent.map_or(0, |parent| parent.inherited_steps);
        Ok(Self { model, parent: Parent { run: status.run, dir, generation, inherited_steps } })
    }

    fn of_file(path: &Path, registry: &Registry) -> Result<Self> {
        let (model, _) = model_arg::load(path, registry)?;
        let dir = std::path::absolute(path)?.display().to_string();
        Ok(Self {
            model,
            parent: Parent { run: String::new(), dir, generation: Generation(0), inherited_steps: 0 },
        })
    }
}

pub struct Fork<'a> {
    pub origin: Origin,
    /// The new run's network is at least as large as the model, whatever these say.
    pub settings: &'a Source,
    /// The run whose games are copied, if any are, and the index of the last one.
    pub games: Option<(&'a RunReader, u64)>,
    /// It chooses the defaults for what the settings leave out.
    pub device: Device,
}

impl Fork<'_> {
    /// The run appears in `to` only once it is complete. Returns what was carried over.
    pub fn make(self, to: &Path, registry: &Registry) -> Result<String> {
        let Origin { model, parent } = self.origin;
        let from = registry.get(model.game())?.rules;
        let partial = PartialDir::beside(to)?;
        let args = ServerArgs::private(partial.path(), Overrides::default(), self.device);
        let mut plan = Plan::with_settings(&args, self.settings, registry)?;
        let rules = plan.game.rules;
        let network = &mut plan.config.network;
        network.blocks = network.blocks.max(model.shape().blocks);
        network.channels = network.channels.max(model.shape().channels);
        plan.config
            .expect_start(&from, model.shape(), &rules)
            .map_err(|why| ConfigError::new("the fork", why))?;
        if self.games.is_some() && from.name != rules.name {
            let problem = format!("games of {} are none of {}", from.name, rules.name);
            return Err(ConfigError::new("--games", problem).into());
        }
        plan.expect_memory()?;
        let (model, carried) =
            model.transferred(rules.name, plan.config.shape(rules.geometry), plan.config.seed)?;
        let source = parent.to_string();
        plan.origin = Some((model, parent));

        // The limit is on the games that it is yet to play.
        if let Some((run, last)) = self.games.filter(|_| plan.config.stop.games > 0) {
            let first = run.games()?.find_map(Result::ok).map_or(u64::MAX, |game| game.index);
            plan.config.stop.games += (last + 1).saturating_sub(first);
        }

        let server = Server::start_for_writing(plan)?;
        let copied = self.games.map_or(Ok(0), |(run, last)| copy_games(run, last, server.url()));
        let games = server.shut_down().and(copied)?;
        partial.finish()?;
        Ok(format!("from {source}, with {games} games: {carried}"))
    }
}

/// Copies the games up to index `last` that are whole, and returns how many those are.
fn copy_games(run: &RunReader, last: u64, server: &Endpoint) -> Result<u64> {
    let mut damage = Vec::new();
    let whole = run.games()?.filter_map(|game| match game {
        Err(error) if error.is::<Damaged>() => {
            damage.push(error);
            None
        }
        game => Some(game),
    });
    let wanted = whole.take_while(|game| game.as_ref().map_or(true, |game| game.index <= last));
    let imported =
        wanted.map(|game| game.map(|game| ImportedGame { copy: game.index as u32, record: game.record }));
    let stored = import::send(server, imported)?.stored;
    if let Some(first) = damage.first() {
        tracing::warn!("leaving out games that cannot be read: {first}");
    }
    Ok(stored)
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    interrupt::clean_up_on_signals()?;
    if args.parent.is_file() {
        if args.games {
            return Err(ConfigError::new("--games", "a model file has no games; name its run instead").into());
        }
        let origin = Origin::of_file(&args.parent, registry)?;
        let defaults = Source::for_model(&origin.model).resolve(registry, Hardware::Cpu)?;
        return make(args, origin, &defaults, None, registry);
    }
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
    let origin = Origin::of_run(&parent, generation)?;
    let last_game = match generation {
        Some(generation) => parent.generation(generation)?.map_or(0, |info| info.games),
        None => parent.status()?.games,
    };
    make(args, origin, parent.config(), args.games.then_some((&parent, last_game)), registry)
}

/// Makes the fork with the settings of `base` and the user's changes, and prints what it is.
fn make(
    args: &Args,
    origin: Origin,
    base: &Config,
    games: Option<(&RunReader, u64)>,
    registry: &Registry,
) -> Result<()> {
    // The size that it has grown to is where it starts, and asking for less is a mistake.
    let config = base.overlaid(&Source::for_model(&origin.model).then(&args.overrides.read()?), registry)?;
    let from = registry.get(&base.game)?.rules;
    let to = registry.get(&config.game)?.rules;
    config.expect_start(&from, origin.model.shape(), &to).map_err(|why| ConfigError::new("the fork", why))?;

    let settings = &Source::text("the fork's config", &config.to_toml())?;
    let made = Fork { origin, settings, games, device: Device::Cpu }.make(&args.run, registry)?;
    let mut out = io::stdout().lock();
    writeln!(out, "{:?} starts {made}", args.run)?;
    for (key, old, new) in base.differences(&config) {
        writeln!(out, "{key} changes from {old} to {new}")?;
    }
    Ok(())
}
