//! What a match asks of anything that plays: a model, a baseline or an outside engine.

use std::time::Duration;

use spar_games::{Action, Position, notation::WrittenGame};
use spar_model::BackendError;
use spar_search::Rng;

use crate::ShouldStop;

/// Chooses moves, for one game at a time.
pub trait Bot: Send {
    /// Returns a legal move. An implementation that gets its moves from elsewhere must check them.
    fn choose(&mut self, request: MoveRequest<'_>) -> Result<Action, MoveError>;
}

/// The game in which a [`Bot`] is to move.
pub struct MoveRequest<'a> {
    /// The starting position and every move so far, the opening's included.
    pub game: &'a WrittenGame,
    /// The position at the end of `game`. It is unfinished.
    pub position: &'a Position,
    /// Whether this is the bot's first move in this game.
    pub is_first_turn: bool,
    /// The source of any randomness, so that a seed reproduces the game.
    pub rng: &'a mut Rng,
    /// Cuts the search short.
    pub should_stop: ShouldStop<'a>,
}

/// Why a [`Bot`] gave no move.
#[derive(Debug, thiserror::Error)]
pub enum MoveError {
    /// It crashed or played an illegal move, and loses this game.
    #[error("{0}")]
    Forfeit(String),
    /// It gave no move within this time, and loses this game.
    #[error("it gave no answer within {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
    /// It resigned this game.
    #[error("it resigned")]
    Resigned,
    /// The caller asked it to stop.
    #[error("interrupted")]
    Interrupted,
    /// spar itself failed, which is not the player's fault.
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

impl From<BackendError> for MoveError {
    fn from(error: BackendError) -> Self {
        Self::Failed(error.into())
    }
}
