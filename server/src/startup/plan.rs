//! The server's flags, and the checked plan that follows from them. Making a plan changes nothing on disk.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::Result;
use spar_config::{ConfigError, Overrides, Source, parse_time};
use spar_device::{Device, FastPathArgs, GpuMemory};
use spar_interpreter::Examination;
use spar_memory::Workload;
use spar_run::{Host, RunPlan};
use spar_search::Registry;
use spar_worker::Cores;

use super::listen::{ListenArgs, ListenConfig};
use crate::inference::processors::{LANES_PER_GPU, Processor, Processors};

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
    /// Where it listens, and who may use it.
    #[command(flatten)]
    pub listen: ListenArgs,
}

impl ServerArgs {
    /// The flags of a server for this process's own use, on any free loopback port.
    pub fn private(run: &Path, overrides: Overrides, device: Device) -> Self {
        Self {
            run: Some(run.to_owned()),
            overrides,
            time: None,
            device: vec![device],
            memory: GpuMemory::default(),
            gpu: FastPathArgs::default(),
            listen: ListenArgs::private(),
        }
    }

    /// The run's directory, which is named after the game in `settings` unless `--run` is given.
    pub fn run_dir(&self, settings: &Source, registry: &Registry) -> Result<PathBuf, ConfigError> {
        let game = settings.game(registry)?;
        // In a player's name on a command line, a comma or an equals sign would end the path, and others need quotes.
        let is_awkward = |c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.');
        let name = if game.contains([',', ':']) { game.replace(is_awkward, "-") } else { game };
        Ok(self.run.clone().unwrap_or_else(|| Path::new("runs").join(name)))
    }

    /// Opens the devices.
    pub fn processors(&self) -> Result<Processors> {
        Processors::on(&self.device, self.gpu.fast_paths)
    }
}

/// Everything that a server needs in order to start, checked.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The run, and the config that it will have.
    pub run: RunPlan,
    /// What runs the networks.
    pub processors: Processors,
    /// All that the process will hold, which has to fit in its memory.
    pub workload: Workload,
    /// Where it listens, and with what token.
    pub listen: ListenConfig,
    /// When this invocation began, and how long it may take.
    pub time: Option<(Instant, Duration)>,
}

impl Plan {
    /// Resolves the device and the config. On an existing run, the flags are laid over its own config.
    pub fn new(args: &ServerArgs, registry: &Registry) -> Result<Self> {
        let core_time = args.time.map(|time| spar_config::core_time(time, None));
        Self::with_settings(args, &args.overrides.read()?, core_time, registry)
    }

    /// The same, with these settings in place of those that the flags give. A new run's defaults are fitted
    /// to `core_time`.
    pub fn with_settings(
        args: &ServerArgs,
        settings: &Source,
        core_time: Option<Duration>,
        registry: &Registry,
    ) -> Result<Self> {
        let time = args.time.map(|time| (Instant::now(), time));
        // This reports settings that are wrong by themselves, before anything else is looked at.
        let dir = args.run_dir(settings, registry)?;
        let listen = args.listen.read(&dir)?;
        let processors = args.processors()?;
        let run = RunPlan::new(&dir, settings, processors.hardware(), core_time, registry)?;
        if run.config.deterministic && time.is_some() {
            let problem = "a deterministic run cannot follow a clock; set stop.steps";
            return Err(ConfigError::new("--time", problem).into());
        }
        let workload = Workload { stores_run: true, ..Workload::idle()? };
        Ok(Self { run, processors, workload, listen, time })
    }

    /// Fails if this process lacks the memory for the run.
    pub fn expect_memory(&self) -> Result<(), ConfigError> {
        self.run.expect_memory(&self.workload)
    }

    /// Has the doctor look briefly at a game whose rules run in Python. It fails on a slip, and warns of a doubt.
    pub fn examine_python_game(&self) -> Result<()> {
        let rules = self.run.game.rules;
        let Some(python) = spar_interpreter::get().filter(|_| rules.is_in_python()) else { return Ok(()) };
        let examined = python.examine(rules.name, Examination::Brief);
        let (_, doubts) = examined.map_err(|error| ConfigError::new("--game", format!("{error:#}")))?;
        for doubt in doubts {
            tracing::warn!("{doubt}");
        }
        Ok(())
    }

    /// A sentence on the memory that it needs to start, and may take later.
    pub fn describe_memory(&self) -> Option<String> {
        self.workload.describe(self.run.demand())
    }
}

impl Processors {
    /// This process as a batcher on these processors.
    pub fn workload(&self) -> Result<Workload, ConfigError> {
        let mut workload = Workload::idle()?;
        for processor in self.iter() {
            match processor {
                Processor::Cpu => workload.cpu_lanes += Cores::new(None).total(),
                Processor::Torch(_) => workload.gpu_lanes += LANES_PER_GPU,
                Processor::Null => {}
            }
        }
        Ok(workload)
    }

    /// A host with these processors, for a tool that writes to a run without serving it.
    pub fn host(&self) -> Host {
        Host { hardware: self.hardware(), devices: self.to_string() }
    }
}
