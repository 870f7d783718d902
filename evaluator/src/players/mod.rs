//! Everyone who can sit at a board: models, baselines and outside engines.

mod model_path;
mod outside;
mod process;
mod reply;
mod spec;

use std::{num::NonZero, sync::Arc};

pub use model_path::{ModelPath, generation_of};
pub use outside::OutsideEngine;
pub(crate) use process::TIMEOUT_REASON;
use spar_games::{Action, Position, Rules, notation::WrittenGame};
use spar_model::{BackendError, FileHash, HashedModel, Model};
use spar_search::{Baseline, GameKind, Rng};
pub use spec::{PlayerKind, PlayerSpec};

use crate::{Effort, LeafBatcher, Thinker, effort::DEFAULT_TREE_MB};

/// Says whether to stop what is being done.
pub type Interrupt<'a> = &'a (dyn Fn() -> bool + Sync);

/// Why there is no move.
#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    /// The player misbehaved, and loses this game.
    #[error("{0}")]
    Forfeit(String),
    /// The player gave this game up, as it may.
    #[error("it resigned")]
    Resigned,
    /// It was told to stop.
    #[error("interrupted")]
    Interrupted,
    /// Something on our side failed.
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

impl From<BackendError> for Trouble {
    fn from(error: BackendError) -> Self {
        Self::Failed(error.into())
    }
}

/// What a player is shown.
pub(crate) struct Turn<'a> {
    pub game: &'a WrittenGame,
    /// Where that game stands; unfinished.
    pub position: &'a Position,
    /// Whether this is its first move of the game.
    pub is_first_turn: bool,
    pub rng: &'a mut Rng,
    pub interrupt: Interrupt<'a>,
}

pub(crate) trait Mover: Send {
    /// A legal move.
    fn choose(&mut self, turn: Turn<'_>) -> Result<Action, Trouble>;
}

impl Mover for (GameKind, Baseline) {
    fn choose(&mut self, turn: Turn<'_>) -> Result<Action, Trouble> {
        Ok(self.0.baseline_move(self.1, turn.position, turn.rng, turn.interrupt))
    }
}

impl Mover for (Thinker, Effort) {
    fn choose(&mut self, turn: Turn<'_>) -> Result<Action, Trouble> {
        // A game must not depend on which one this thread happened to play before it.
        if turn.is_first_turn {
            self.0.forget();
        }
        Ok(self.0.choose(turn.position, self.1, turn.interrupt)?)
    }
}

#[derive(Clone)]
enum Source {
    Baseline(Baseline),
    Model(Arc<Model>, Effort),
    BatchedModel(HashedModel, Effort, LeafBatcher),
    Outside(OutsideEngine),
}

/// A named player, from which each thread makes its own instance.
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
    pub fn model(name: &str, model: HashedModel, effort: Effort, batcher: Option<&LeafBatcher>) -> Self {
        let source = match batcher {
            Some(batcher) => Source::BatchedModel(model, effort, batcher.clone()),
            None => Source::Model(model.model, effort),
        };
        Self { name: name.to_owned(), source }
    }

    /// An outside engine.
    pub fn outside(name: &str, engine: OutsideEngine) -> Self {
        Self { name: name.to_owned(), source: Source::Outside(engine) }
    }

    /// How hard it thinks, if it is a model whose network runs through a batcher.
    pub fn batched_effort(&self) -> Option<Effort> {
        match self.source {
            Source::BatchedModel(_, effort, _) => Some(effort),
            _ => None,
        }
    }

    /// Whether each of its games needs a process.
    pub fn is_outside(&self) -> bool {
        matches!(self.source, Source::Outside(_))
    }

    /// Fails if it is an outside engine that does not start.
    pub fn check(&self, rules: &Rules, interrupt: Interrupt<'_>) -> anyhow::Result<()> {
        if let Source::Outside(engine) = &self.source {
            engine.check(&self.name, rules, interrupt)
        } else {
            Ok(())
        }
    }

    pub(crate) fn seat(&self, game: &GameKind) -> Box<dyn Mover> {
        match &self.source {
            Source::Baseline(baseline) => Box::new((*game, *baseline)),
            Source::Model(model, effort) => {
                Box::new((Thinker::new(game, model, NonZero::<usize>::MIN), *effort))
            }
            Source::BatchedModel(model, effort, batcher) if effort.time.is_some() => {
                Box::new((Thinker::filling_batches(game, model, batcher), *effort))
            }
            Source::BatchedModel(model, effort, batcher) => {
                Box::new((Thinker::among_many(game, model, batcher), *effort))
            }
            Source::Outside(engine) => Box::new(engine.seat(game.rules)),
        }
    }

    /// Changes whenever its play might.
    pub(crate) fn fingerprint(&self) -> String {
        match &self.source {
            Source::Baseline(baseline) => baseline.to_string(),
            Source::Model(model, effort) => model_fingerprint(model, *effort),
            Source::BatchedModel(hashed, effort, _) => {
                format!("{}, in batches", model_fingerprint(&hashed.model, *effort))
            }
            Source::Outside(engine) => engine.to_string(),
        }
    }
}

fn model_fingerprint(model: &Model, effort: Effort) -> String {
    let Effort { simulations, time, solver, tree_mb } = effort;
    // Not the file's hash, which would change with the file's format.
    let weights: Vec<u8> = model.weights().iter().flat_map(|weight| weight.to_le_bytes()).collect();
    let hash = FileHash::of(&weights);
    let ms = time.map_or(0.0, |time| time.as_secs_f64() * 1e3);
    // The journals of 0.1.0 have no word of the tree, and must still match.
    let tree = if tree_mb == DEFAULT_TREE_MB { String::new() } else { format!(", {tree_mb} MB") };
    format!("model {hash}, {simulations} simulations, {ms} ms, solver {solver}{tree}")
}
