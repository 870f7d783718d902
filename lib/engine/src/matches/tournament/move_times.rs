//! How long each player takes for a move.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use spar_games::Action;

use crate::{Bot, MoveError, MoveRequest};

/// One player's total time and number of moves, shared by the threads that play its games.
#[derive(Clone, Default)]
pub(super) struct MoveTimes(Arc<Mutex<(Duration, u64)>>);

impl MoveTimes {
    /// A bot that plays as this one does, and whose moves are counted here.
    pub fn watch(&self, bot: Box<dyn Bot>) -> Box<dyn Bot> {
        Box::new(TimedBot { bot, times: self.clone() })
    }

    /// None before the first move.
    pub fn mean_milliseconds(&self) -> Option<f64> {
        let (total, moves) = *self.0.lock();
        (moves > 0).then(|| 1000.0 * total.as_secs_f64() / moves as f64)
    }
}

struct TimedBot {
    bot: Box<dyn Bot>,
    times: MoveTimes,
}

impl Bot for TimedBot {
    fn choose(&mut self, request: MoveRequest<'_>) -> Result<Action, MoveError> {
        let start = Instant::now();
        let action = self.bot.choose(request)?;
        let elapsed = start.elapsed();
        let (total, moves) = &mut *self.times.0.lock();
        *total += elapsed;
        *moves += 1;
        Ok(action)
    }
}
