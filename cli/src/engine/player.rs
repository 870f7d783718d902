//! Chooses one move at a time, as well as it can.

use std::time::{Duration, Instant};

use spar_encoding::{Answers, Batch};
use spar_games::{Action, Position};
use spar_model::{Backend, BackendError};
use spar_search::{Algorithm, GameKind, Puct, Search, Settings, Step};

/// Bounds the tree's memory, at about 300 bytes a simulation in Reversi.
pub const MAX_SIMULATIONS: u32 = 2_000_000;

/// How long to think about a move.
#[derive(Clone, Copy, Debug)]
pub enum Effort {
    Simulations(u32),
    Time(Duration),
}

pub struct Player {
    search: Box<dyn Search>,
    backend: Box<dyn Backend>,
    effort: Effort,
    batch: Batch,
    answers: Answers,
}

impl Player {
    pub fn new(game: &GameKind, backend: Box<dyn Backend>, effort: Effort) -> Self {
        let (batch, answers) = (Batch::new(game.rules.geometry), Answers::default());
        Self { search: game.new_search(), backend, effort, batch, answers }
    }

    /// The best move in an unfinished position.
    pub fn choose(&mut self, position: &Position) -> Result<Action, BackendError> {
        let start = Instant::now();
        let (simulations, time) = match self.effort {
            Effort::Simulations(simulations) => (simulations, Duration::MAX),
            Effort::Time(time) => (MAX_SIMULATIONS, time),
        };
        self.search.start(position, Settings { simulations, algorithm: Algorithm::Puct(Puct::default()) }, 0);
        loop {
            self.batch.clear();
            match self.search.next_leaf(&mut self.batch) {
                Step::Leaf => {
                    self.backend.evaluate(&self.batch, &mut self.answers)?;
                    self.search.answer(self.answers.get(0));
                }
                Step::Waiting => {}
                Step::Done => break,
            }
            if start.elapsed() >= time {
                break;
            }
        }
        Ok(self.search.conclude().action)
    }
}
