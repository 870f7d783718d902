//! From flags to a decision on what to serve, without changing anything on disk.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::Result;
use spar_model::Model;
use spar_protocol::{
    Config,
    api::{Generation, Parent},
    config::{ConfigError, Overrides, Source},
    memory::Workload,
    process::parse_time,
};
use spar_search::{GameKind, Registry};
use spar_torch::{Device, DeviceError, FastPathArgs, GpuMemory};

use crate::{Damaged, Processors, Reach, ReachArgs, RunReader, error::repair_command, run_dir::RunDir};

/// The flags of `spar-server`, which `spar train` shares.
#[derive(Clone, Debug, clap::Args)]
pub struct ServerArgs {
    /// The run's directory; an existing run resumes [default: runs/<game>]
    #[arg(long, value_name = "DIR", env = "SPAR_RUN")]
    pub run: Option<PathBuf>,
    /// Changes to the run's config.
    #[command(flatten)]
    pub overrides: Overrides,
    /// End within this time, such as 90s, 10m or 2h, with the last weights annealed and gated
    #[arg(long, value_name = "DURATION", value_parser = parse_time, allow_hyphen_values = true)]
    pub time: Option<Duration>,
    /// auto, cpu, cuda or cuda:N, or a list such as cuda:0,cuda:1
    #[arg(long, default_value = "auto", env = "SPAR_DEVICE", value_delimiter = ',')]
    pub device: Vec<Device>,
    /// Its share of each GPU.
    #[command(flatten)]
    pub memory: GpuMemory,
    /// How it uses each GPU.
    #[command(flatten)]
    pub gpu: FastPathArgs,
    /// Who can reach it.
    #[command(flatten)]
    pub reach: ReachArgs,
}

impl ServerArgs {
    /// For a tool that needs a server of its own for a moment: at any free port.
    pub fn private(run: &Path, overrides: Overrides, device: Device) -> Self {
        Self {
            run: Some(run.to_owned()),
            overrides,
            time: None,
            device: vec![device],
            memory: GpuMemory::default(),
            gpu: FastPathArgs::default(),
            reach: ReachArgs::private(),
        }
    }

    /// Opens the devices.
    pub fn processors(&self) -> Result<Processors, DeviceError> {
        Processors::on(&self.device, self.gpu.fast_paths)
    }
}

/// Everything that a server needs in order to start, checked.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The run's directory.
    pub dir: PathBuf,
    /// The config that will be in force.
    pub config: Config,
    /// The config that the run had, if it exists.
    pub previous: Option<Config>,
    /// Whether it has a trained generation. A fork exists before that, and so does a run of imported games.
    pub has_trained: bool,
    /// For a new run, the model that it starts from and where that came from.
    pub origin: Option<(Model, Parent)>,
    /// The config's game.
    pub game: GameKind,
    /// What runs the networks.
    pub processors: Processors,
    /// All that the process will hold, which has to fit in its memory.
    pub workload: Workload,
    /// Who can reach it.
    pub reach: Reach,
    /// When this invocation began, and how long it may take.
    pub time: Option<(Instant, Duration)>,
    /// Whether the directory's config file already says just what `config` does.
    pub file_is_current: bool,
}

impl Plan {
    /// Resolves the device and the config. On an existing run, the flags are laid over its own config.
    pub fn new(args: &ServerArgs, registry: &Registry) -> Result<Self> {
        Self::with_settings(args, &args.overrides.read()?, registry)
    }

    /// The same, with these settings in place of those that the flags give.
    pub fn with_settings(args: &ServerArgs, flags: &Source, registry: &Registry) -> Result<Self> {
        let time = args.time.map(|time| (Instant::now(), time));
        // Flags that are wrong by themselves are reported before anything else is looked at.
        let game = flags.game(registry)?;
        let dir = RunDir::new(&args.run.clone().unwrap_or_else(|| Path::new("runs").join(game)));
        if dir.has_stages() {
            let problem = format!(
                "{} holds stages; run them with spar train, or name one of them",
                dir.path().display()
            );
            return Err(ConfigError::new("--run", problem).into());
        }
        let reach = args.reach.read(dir.path())?;
        let processors = args.processors()?;

        let run = RunReader::open_if_present(dir.path())?;
        let has_trained = run.as_ref().map_or(Ok(None), |run| run.generation(Generation(1)))?.is_some();
        let previous = run.map(|run| run.config().clone());
        let stored = previous
            .as_ref()
            .map(|config| Source::text("the run's config", &config.to_toml()))
            .transpose()?;
        // An error in the run's own file may be a slip of an edit, or damage.
        let advise = |error: ConfigError| {
            let is_in_file = previous.is_some() && error.is_in(&dir.config());
            let advice =
                format!("correct that file, or have `{}` write it again", repair_command(dir.path()));
            if is_in_file { error.with_advice(&advice) } else { error }
        };
        let file = dir.config().exists().then(|| Source::file(&dir.config())).transpose().map_err(advise)?;
        let source = stored.unwrap_or_default().then(file.as_ref().unwrap_or(&Source::default())).then(flags);
        let config = source.resolve(registry, processors.hardware()).map_err(advise)?;
        // The run's file has made up for whatever is wrong with the stored config, so that can only be damage.
        if let Some(Err(error)) =
            previous.as_ref().map(|stored| stored.overlaid(&Source::default(), registry))
        {
            return Err(Damaged::new(dir.path(), error).into());
        }
        if config.deterministic && time.is_some() {
            return Err(ConfigError::new(
                "--time",
                "a deterministic run cannot follow a clock; set stop.steps",
            )
            .into());
        }
        if config.deterministic && processors.first().is_gpu() {
            return Err(ConfigError::new("--device", "a deterministic run needs --device cpu").into());
        }
        for (key, old, new) in previous.iter().flat_map(|previous| previous.differences(&config)) {
            if Config::is_fixed(&key) {
                let problem = format!(
                    "the models of {} have {key} = {old}, which cannot become {new}; start another run with --run",
                    dir.path().display()
                );
                let origin = source.origin_of(&key).unwrap_or("the config");
                return Err(advise(ConfigError::new(origin, problem)).into());
            }
        }
        Ok(Self {
            dir: dir.path().to_owned(),
            game: registry.get(&config.game)?,
            file_is_current: file.is_some_and(|file| file.spells_out(&config)),
            config,
            previous,
            has_trained,
            origin: None,
            workload: Workload { stores_run: true, ..Workload::idle()? },
            processors,
            reach,
            time,
        })
    }
}
