//! The players of a match (models, baselines and outside engines), and how a command line names them.

mod model_path;
mod spec;

use std::{num::NonZero, sync::Arc};

pub use model_path::{ModelPath, generation_of};
use rand::RngExt;
use spar_games::{Action, Position, Rules};
use spar_model::{FileHash, HashedModel, Model};
use spar_search::{Baseline, GameKind};
pub use spec::{PlayerKind, PlayerSpec};

use crate::{
    Bot, Engine, LeafBatcher, MoveError, MoveRequest, SearchLimits, ShouldStop,
    engine::limits::DEFAULT_TREE_MB, protocols::OutsideEngine,
};

struct BaselineBot {
    game: GameKind,
    baseline: Baseline,
}

impl Bot for BaselineBot {
    fn choose(&mut self, request: MoveRequest<'_>) -> Result<Action, MoveError> {
        Ok(self.game.baseline_move(self.baseline, request.position, request.rng, request.should_stop))
    }
}

struct ModelBot {
    engine: Engine,
    limits: SearchLimits,
}

impl Bot for ModelBot {
    fn choose(&mut self, request: MoveRequest<'_>) -> Result<Action, MoveError> {
        // A game must not depend on which one this thread happened to play before it.
        if request.is_first_turn {
            self.engine.forget();
        }
        Ok(self.engine.choose(request.position, self.limits, request.should_stop)?)
    }
}

/// Chooses a legal move, given the position and a seed.
type MoveFunction = dyn Fn(&Position, u64) -> anyhow::Result<Action> + Send + Sync;

struct FunctionBot(Arc<MoveFunction>);

impl Bot for FunctionBot {
    fn choose(&mut self, request: MoveRequest<'_>) -> Result<Action, MoveError> {
        Ok(self.0(request.position, request.rng.random())?)
    }
}

#[derive(Clone)]
enum Source {
    Baseline(Baseline),
    Model(Arc<Model>, SearchLimits),
    BatchedModel(HashedModel, SearchLimits, LeafBatcher),
    Outside(OutsideEngine),
    /// With its fingerprint.
    Function(String, Arc<MoveFunction>),
}

/// A named player. Each thread that plays its games makes a [`Bot`] from it.
#[derive(Clone)]
pub struct Entrant {
    /// Its name in tables and game files.
    pub name: String,
    source: Source,
}

impl Entrant {
    /// A baseline, under its own name.
    pub fn baseline(baseline: Baseline) -> Self {
        Self { name: baseline.to_string(), source: Source::Baseline(baseline) }
    }

    /// A model. Its network runs through the batcher if there is one, and otherwise on the thread that plays.
    pub fn model(
        name: &str,
        model: HashedModel,
        limits: SearchLimits,
        batcher: Option<&LeafBatcher>,
    ) -> Self {
        let source = match batcher {
            Some(batcher) => Source::BatchedModel(model, limits, batcher.clone()),
            None => Source::Model(model.model, limits),
        };
        Self { name: name.to_owned(), source }
    }

    /// Another program, which is started when it first has to move.
    pub fn outside(name: &str, engine: OutsideEngine) -> Self {
        Self { name: name.to_owned(), source: Source::Outside(engine) }
    }

    /// A function that chooses a legal move, given the position and a seed. Its name is also its fingerprint.
    pub fn function(
        name: &str,
        choose: impl Fn(&Position, u64) -> anyhow::Result<Action> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.to_owned(), source: Source::Function(name.to_owned(), Arc::new(choose)) }
    }

    /// OpenSpiel's own MCTS bot, for OpenSpiel's games.
    pub fn open_spiel_mcts(simulations: u32) -> anyhow::Result<Self> {
        let name = format!("openspiel-mcts:{simulations}");
        let python = spar_interpreter::require(&name)?;
        Ok(Self::function(&name, move |position, seed| python.open_spiel_move(position, simulations, seed)))
    }

    /// Its search limits, if it is a model whose network runs through a batcher.
    pub fn batched_limits(&self) -> Option<SearchLimits> {
        match self.source {
            Source::BatchedModel(_, limits, _) => Some(limits),
            _ => None,
        }
    }

    /// Whether it is the random baseline, under whatever name.
    pub fn is_random(&self) -> bool {
        matches!(self.source, Source::Baseline(Baseline::Random))
    }

    /// Whether it is an outside engine, which needs a process for each game that is played at once.
    pub fn is_outside(&self) -> bool {
        matches!(self.source, Source::Outside(_))
    }

    /// Fails if it is an outside engine that does not start.
    pub fn check(&self, rules: &Rules, should_stop: ShouldStop<'_>) -> anyhow::Result<()> {
        match &self.source {
            Source::Outside(engine) => engine.check(&self.name, rules, should_stop),
            _ => Ok(()),
        }
    }

    /// An instance with its own tree or process.
    pub fn new_bot(&self, game: &GameKind) -> Box<dyn Bot> {
        match &self.source {
            Source::Baseline(baseline) => Box::new(BaselineBot { game: *game, baseline: *baseline }),
            Source::Model(model, limits) => {
                let engine = Engine::new(game, model, NonZero::<usize>::MIN);
                Box::new(ModelBot { engine, limits: *limits })
            }
            Source::BatchedModel(model, limits, batcher) => {
                let engine = match limits.time {
                    Some(_) => Engine::filling_batches(game, model, batcher),
                    None => Engine::sharing_batcher(game, model, batcher),
                };
                Box::new(ModelBot { engine, limits: *limits })
            }
            Source::Outside(engine) => engine.new_bot(game.rules),
            Source::Function(_, choose) => Box::new(FunctionBot(choose.clone())),
        }
    }

    /// Identifies it in a tournament's journal. It changes whenever the player's moves might.
    pub(crate) fn fingerprint(&self) -> String {
        match &self.source {
            Source::Baseline(baseline) => baseline.to_string(),
            Source::Model(model, limits) => model_fingerprint(model, *limits),
            Source::BatchedModel(hashed, limits, _) => {
                format!("{}, in batches", model_fingerprint(&hashed.model, *limits))
            }
            Source::Outside(engine) => engine.to_string(),
            Source::Function(fingerprint, _) => fingerprint.clone(),
        }
    }
}

fn model_fingerprint(model: &Model, limits: SearchLimits) -> String {
    let SearchLimits { simulations, time, solver, tree_mb, tuning } = limits;
    // Not the file's hash, which would change with the file's format.
    let weights: Vec<u8> = model.weights().iter().flat_map(|weight| weight.to_le_bytes()).collect();
    let hash = FileHash::of(&weights);
    let ms = time.map_or(0.0, |time| time.as_secs_f64() * 1e3);
    // The journals of 0.1.0 do not mention the tree's size, and must still match.
    let tree = if tree_mb == DEFAULT_TREE_MB { String::new() } else { format!(", {tree_mb} MB") };
    format!("model {hash}, {simulations} simulations, {ms} ms, solver {solver}{tree}{tuning}")
}
