//! Decides which config a run will have, and whether it may, without changing anything on disk.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use spar_api::{Generation, Parent};
use spar_config::{Config, ConfigError, Hardware, Source};
use spar_encoding::{game_flag, option_differences};
use spar_memory::{Demand, Strictness, Workload};
use spar_model::Model;
use spar_search::{GameKind, Registry};

use crate::{
    directory::RunDir,
    error::{Damaged, repair_command},
    reader::RunReader,
};

/// The machine on which a run is started, as far as the run cares.
#[derive(Clone, Debug)]
pub struct Host {
    /// It selects the defaults of a new run.
    pub hardware: Hardware,
    /// Its devices, as the run's start event names them.
    pub devices: String,
}

/// A run that is about to be created or resumed, with its settings resolved and checked.
#[derive(Clone, Debug)]
pub struct RunPlan {
    /// The run's directory.
    pub dir: PathBuf,
    /// The config that it will have.
    pub config: Config,
    /// The config that it has now, if it exists.
    pub previous: Option<Config>,
    /// Whether it has a trained generation. A fork exists before that, and so does a run of imported games.
    pub has_trained: bool,
    /// For a fork, the model that it starts from and where that came from.
    pub origin: Option<(Model, Parent)>,
    /// The config's game.
    pub game: GameKind,
    /// Whether the directory's `config.toml` already spells out exactly `config`.
    pub file_is_current: bool,
}

impl RunPlan {
    /// Resolves the config. In rising precedence: the defaults for `hardware` and `core_time`, the stored config, the run's
    /// `config.toml`, and `settings`.
    pub fn new(
        path: &Path,
        settings: &Source,
        hardware: Hardware,
        core_time: Option<Duration>,
        registry: &Registry,
    ) -> Result<Self> {
        let dir = RunDir::new(path);
        if dir.has_stages() {
            let problem =
                format!("{} holds stages; run them with spar train, or name one of them", path.display());
            return Err(ConfigError::new("--run", problem).into());
        }
        let mut previous = None;
        let mut has_trained = false;
        let mut source = Source::default();
        if let Some(run) = RunReader::open_if_present(path)? {
            has_trained = run.generation(Generation(1))?.is_some();
            source = Source::of_config(run.config(), "the run's config");
            previous = Some(run.config().clone());
        }
        // An error in the run's own file may come from an edit, or from damage.
        let advise = |error: ConfigError| {
            let is_in_file = previous.is_some() && error.is_in(&dir.config());
            let advice = format!("correct that file, or have `{}` write it again", repair_command(path));
            if is_in_file { error.with_advice(&advice) } else { error }
        };
        let file = dir.config().exists().then(|| Source::file(&dir.config())).transpose().map_err(advise)?;
        if let Some(file) = &file {
            source = source.then(file);
        }
        let source = source.then(settings);
        let config = source.resolve_for_time(registry, hardware, core_time).map_err(advise)?;
        // A config is checked before it is stored, so one that is invalid by itself has been damaged since.
        if let Some(stored) = &previous {
            stored.overlaid(&Source::default(), registry).map_err(|error| Damaged::new(path, error))?;
        }
        if config.deterministic && hardware == Hardware::Gpu {
            return Err(ConfigError::new("--device", "a deterministic run needs --device cpu").into());
        }
        if let Some(previous) = &previous
            && let Some(differences) = option_differences(&config.game, &previous.game)
        {
            let problem = format!(
                "{} has other options: its {differences}; resume it with {}, or start another run with --run",
                path.display(),
                game_flag(&previous.game)
            );
            return Err(
                advise(ConfigError::new(source.origin_of("game").unwrap_or("the config"), problem)).into()
            );
        }
        for (key, old, new) in previous.iter().flat_map(|previous| previous.differences(&config)) {
            if Config::is_fixed(&key) {
                let problem = format!(
                    "the models of {} have {key} = {old}, which cannot become {new}; start another run with --run",
                    path.display()
                );
                let origin = source.origin_of(&key).unwrap_or("the config");
                return Err(advise(ConfigError::new(origin, problem)).into());
            }
        }
        if let Some(stored) = dir.network().filter(|_| previous.is_some()) {
            spar_interpreter::expect_runnable(stored)
                .map_err(|error| ConfigError::new("--network", format!("{error:#}")))?;
        }
        Ok(Self {
            dir: path.to_owned(),
            game: dir.game(&config.game, registry)?,
            file_is_current: file.is_some_and(|file| file.spells_out(&config)),
            config,
            previous,
            has_trained,
            origin: None,
        })
    }

    /// Fails if a process with this workload lacks the memory for the run.
    pub fn expect_memory(&self, workload: &Workload) -> Result<(), ConfigError> {
        match &self.previous {
            // Training has shown that the previous settings fit, so only the change is judged.
            Some(previous) if self.has_trained => workload.expect_room_for_change(previous, self.demand())?,
            _ => workload.expect_room(self.demand(), Strictness::Peak)?,
        }
        Ok(())
    }

    /// What the run asks of a process's memory.
    pub fn demand(&self) -> Demand<'_> {
        let stored = self.previous.as_ref().and_then(|_| RunDir::new(&self.dir).network());
        Demand::new(&self.config, &self.game, stored)
    }
}
