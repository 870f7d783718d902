//! Starts a new run from another's weights, and optionally its games. This is also how one stage follows another.

use std::path::Path;

use anyhow::Result;
use spar_api::{Generation, Parent, frames::ImportedGame};
use spar_config::{ConfigError, Source};
use spar_encoding::option_differences;
use spar_model::Model;
use spar_search::Registry;

use crate::{
    directory::PartialDir,
    error::Damaged,
    plan::{Host, RunPlan},
    reader::RunReader,
    writer::RunWriter,
};

/// The model that a fork starts from, and where that is from.
pub struct Origin {
    model: Model,
    parent: Parent,
}

impl Origin {
    /// A generation of a run, or its champion.
    pub fn of_run(run: &RunReader, generation: Option<Generation>) -> Result<Self> {
        let status = run.stored_status()?;
        let generation = generation.unwrap_or(status.champion);
        let model = run.model(Some(generation))?;
        let dir = std::path::absolute(run.path())?.display().to_string();
        let own_steps = run.generation(generation)?.map_or(0, |info| info.step);
        let inherited_steps = own_steps + status.parent.map_or(0, |parent| parent.inherited_steps);
        Ok(Self { model, parent: Parent { run: status.run, dir, generation, inherited_steps } })
    }

    /// A model that was loaded from the file at `path`.
    pub fn of_file(model: Model, path: &Path) -> Result<Self> {
        let dir = std::path::absolute(path)?.display().to_string();
        let parent = Parent { run: String::new(), dir, generation: Generation(0), inherited_steps: 0 };
        Ok(Self { model, parent })
    }

    /// The weights to start from.
    pub fn model(&self) -> &Model {
        &self.model
    }
}

/// The games that a fork takes from its parent.
#[derive(Clone, Copy)]
pub struct ForkedGames<'a> {
    /// The parent.
    pub run: &'a RunReader,
    /// The index of the last game to copy.
    pub last: u64,
}

impl ForkedGames<'_> {
    /// How many there are, from the first that can be read.
    fn count(self) -> Result<u64> {
        let first = self.run.games()?.find_map(Result::ok).map_or(u64::MAX, |game| game.index);
        Ok((self.last + 1).saturating_sub(first))
    }

    /// Copies those that are intact, and returns how many they are.
    fn copy_to(self, writer: &RunWriter) -> Result<u64> {
        let mut damage = Vec::new();
        let intact = self.run.games()?.filter_map(|game| match game {
            Err(error) if error.is::<Damaged>() => {
                damage.push(error);
                None
            }
            game => Some(game),
        });
        let wanted = intact.take_while(|game| game.as_ref().map_or(true, |game| game.index <= self.last));
        let imported =
            wanted.map(|game| game.map(|game| ImportedGame { copy: game.index as u32, record: game.record }));
        let stored = writer.import(imported)?.stored;
        if let Some(first) = damage.first() {
            tracing::warn!("leaving out games that cannot be read: {first}");
        }
        Ok(stored)
    }
}

/// A fork that is yet to be made.
pub struct Fork<'a> {
    /// Its first weights.
    pub origin: Origin,
    /// Its settings. Whatever they say, its network is at least as large as the origin's.
    pub settings: &'a Source,
    /// The games to copy, if any.
    pub games: Option<ForkedGames<'a>>,
    /// It selects the defaults for what the settings leave out.
    pub host: &'a Host,
}

impl Fork<'_> {
    /// Makes the run, which appears in `to` only once it is complete. Returns a description of what was carried over.
    pub fn make(self, to: &Path, registry: &Registry) -> Result<String> {
        let Origin { model, parent } = self.origin;
        let from = registry.get_for_model(model.game(), model.shape().geometry)?.rules;
        let partial = PartialDir::beside(to)?;
        let mut plan = RunPlan::new(partial.path(), self.settings, self.host.hardware, None, registry)?;
        let rules = plan.game.rules;
        let network = &mut plan.config.network;
        network.blocks = network.blocks.max(model.shape().blocks);
        network.channels = network.channels.max(model.shape().channels);
        plan.config
            .expect_start(&from, model.shape(), &rules)
            .map_err(|why| ConfigError::new("the fork", why))?;
        let other_options = option_differences(from.name, rules.name);
        if self.games.is_some() && from.name != rules.name {
            let difference = match &other_options {
                Some(differences) => {
                    format!("the fork has other options than its parent's games: its {differences}")
                }
                None => format!("the parent's games are of {}, and the fork plays {}", from.name, rules.name),
            };
            let problem = format!("{difference}; leave out --games");
            return Err(ConfigError::new("--games", problem).into());
        }
        // Before the larger network is allocated.
        RunWriter::expect_memory(&plan)?;
        let shape = spar_config::shape_in_fork(model.game(), model.shape(), &rules);
        let model = spar_model::Model::new(model.game(), shape, model.weights().to_vec())?;
        let (model, carried) =
            model.transferred(rules.name, plan.config.shape(rules.geometry), plan.config.seed)?;
        let source = parent.to_string();
        plan.origin = Some((model, parent));
        // `stop.games` is meant to limit the games that the fork plays itself, so copied ones raise it.
        if let Some(games) = self.games
            && plan.config.stop.games > 0
        {
            plan.config.stop.games += games.count()?;
        }

        let writer = RunWriter::open(plan, self.host)?;
        let copied = self.games.map_or(Ok(0), |games| games.copy_to(&writer));
        writer.close()?;
        let games = copied?;
        partial.finish()?;
        let options = other_options.map(|differences| format!(" and other options ({differences})"));
        Ok(format!("from {source}, with {games} games{}: {carried}", options.unwrap_or_default()))
    }
}
