//! The `MODEL` argument: a run's champion, one of its generations, or a file.

use std::{
    fs::File,
    io::Read,
    num::NonZero,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
pub use spar_engine::players::generation_of;
use spar_engine::{Engine, LeafBatcher, SearchLimitArgs, SearchLimits, players::ModelPath};
use spar_model::{HashedModel, Model};
use spar_run::RunReader;
use spar_search::{GameKind, Registry};
use spar_worker::Cores;

use crate::args::device::{DeviceArgs, searches_at_once};

/// Above the largest network that a config allows.
const MAX_BYTES: u64 = 2 << 30;

#[derive(clap::Args)]
pub struct ModelArg {
    /// A run directory (its champion), DIR@N (generation N) or a model file
    model: PathBuf,
}

impl ModelArg {
    pub fn load(&self, registry: &Registry) -> Result<(Model, GameKind)> {
        load(&self.model, registry)
    }
}

/// The flags from which an engine is made: a model, its search limits and where it runs.
#[derive(clap::Args)]
pub struct EngineArgs {
    #[command(flatten)]
    model: ModelArg,
    #[command(flatten)]
    pub search: SearchLimitArgs,
    /// CPU threads for the search [default: all cores, but one with --sims, so that its moves are the same on any machine]
    #[arg(long, value_name = "N", env = "SPAR_THREADS")]
    threads: Option<NonZero<u16>>,
    #[command(flatten)]
    device: DeviceArgs,
}

impl EngineArgs {
    pub fn load(&self, registry: &Registry) -> Result<(Engine, GameKind)> {
        let loaded = self.open(registry)?;
        Ok((loaded.engine(), loaded.game))
    }

    pub fn open(&self, registry: &Registry) -> Result<LoadedModel> {
        let (model, game) = self.model.load(registry)?;
        self.search.warn_if_tree_is_too_small(&game);
        let default_threads = if self.search.sims.is_some() { NonZero::new(1) } else { None };
        let threads = Cores::new(self.threads.or(default_threads)).total();
        Ok(LoadedModel {
            game,
            model: Arc::new(model).into(),
            batcher: self.device.open()?,
            threads: threads.try_into()?,
            limits: self.search.limits(),
        })
    }
}

/// A model on its device.
pub struct LoadedModel {
    pub game: GameKind,
    model: HashedModel,
    batcher: Option<LeafBatcher>,
    pub threads: NonZero<usize>,
    limits: SearchLimits,
}

impl LoadedModel {
    /// An engine that has the device to itself.
    pub fn engine(&self) -> Engine {
        self.engine_with(self.threads)
    }

    /// The same with this many threads, if it runs on the CPU.
    pub fn engine_with(&self, threads: NonZero<usize>) -> Engine {
        match &self.batcher {
            Some(batcher) => Engine::filling_batches(&self.game, &self.model, batcher),
            None => Engine::new(&self.game, &self.model.model, threads),
        }
    }

    /// An engine for many short searches. Unless they are timed or `--threads` is given, it has one thread.
    pub fn engine_for_requests(&self, args: &EngineArgs) -> Engine {
        let wants_threads = args.threads.is_some() || self.limits.time.is_some();
        let threads = if wants_threads { self.threads } else { NonZero::<usize>::MIN };
        self.engine_with(threads)
    }

    /// Engines for `jobs` independent searches: many that share a GPU's batches, or one that uses every CPU thread.
    pub fn engines(&self, jobs: usize) -> Vec<Engine> {
        let count = jobs.min(searches_at_once(self.limits));
        match &self.batcher {
            Some(batcher) if count > 1 => {
                (0..count).map(|_| Engine::sharing_batcher(&self.game, &self.model, batcher)).collect()
            }
            _ => vec![self.engine()],
        }
    }
}

/// Loads the model of this name, and finds its game.
pub fn load(name: &Path, registry: &Registry) -> Result<(Model, GameKind)> {
    load_from(&ModelPath::resolve(name), registry)
}

/// Loads a model, and checks that it fits its game.
pub fn load_from(path: &ModelPath, registry: &Registry) -> Result<(Model, GameKind)> {
    let load = || {
        let model = read(path)?;
        let game = registry.get_for_model(model.game(), model.shape().geometry)?;
        model.expect_game(game.rules.name, game.rules.geometry)?;
        spar_interpreter::expect_runnable(model.shape())?;
        anyhow::Ok((model, game))
    };
    load().with_context(|| format!("cannot use {path} as a model"))
}

/// Reads a model, whatever its game.
pub fn read(path: &ModelPath) -> Result<Model> {
    match path {
        ModelPath::Champion(dir) => read_champion(dir),
        ModelPath::Generation(dir, generation) => RunReader::open(dir)?.model(Some(*generation)),
        ModelPath::File(file) => read_file(file),
    }
}

fn read_champion(dir: &Path) -> Result<Model> {
    let run = RunReader::open(dir)?;
    let champion = run.champion()?;
    tracing::info!("the champion of {dir:?} is generation {champion}");
    run.model(Some(champion))
}

fn read_file(path: &Path) -> Result<Model> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    let metadata = file.metadata()?;
    ensure!(metadata.is_file() && metadata.len() <= MAX_BYTES, "it is not a plain file of at most 2 GiB");
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(Model::from_bytes(&bytes)?)
}
