//! Thinks for the browser, on the CPU: one position at a time, and within a ration, so that training never starves.

use std::{
    num::NonZero,
    sync::Arc,
    time::{Duration, Instant},
};

use lru::LruCache;
use spar_evaluator::{Effort, Thinker, Thought};
use spar_games::Position;
use spar_model::FileHash;
use spar_protocol::api::{Advice, ErrorCode};
use tokio::sync::{Mutex, Semaphore};

use super::boards;
use crate::{
    error::{Refusal, Result, blocking},
    run::Run,
};

const MAX_WAITING: usize = 8;
/// The share of one core that all browsers get together, and the seconds of it that can be saved up.
const SHARE: f64 = 0.2;
const MAX_SAVED: f64 = 4.0;
/// A thought waits until it can have this long.
const SHORTEST: f64 = 0.05;
/// Far below a command's default, since the memory is the run's. It holds some 23,000 simulations of 15x15 Gomoku.
const MAX_TREE_MB: u32 = 128;

/// Seconds of thinking.
struct Ration {
    saved: f64,
    at: Instant,
}

impl Ration {
    fn top_up(&mut self, now: Instant) -> f64 {
        self.saved = (self.saved + SHARE * (now - self.at).as_secs_f64()).min(MAX_SAVED);
        self.at = now;
        self.saved
    }

    /// How long to wait, and how long there then is to think.
    fn plan(&mut self, now: Instant) -> [Duration; 2] {
        let saved = self.top_up(now);
        [(SHORTEST - saved).max(0.0) / SHARE, saved.max(SHORTEST)].map(Duration::from_secs_f64)
    }

    fn spend(&mut self, now: Instant, time: Duration) {
        self.saved = self.top_up(now) - time.as_secs_f64();
    }
}

struct Desk {
    /// The one that is being played, and the champion.
    thinkers: LruCache<FileHash, Thinker>,
    ration: Ration,
}

pub(crate) struct Adviser {
    desk: Arc<Mutex<Desk>>,
    waiting: Semaphore,
}

impl Adviser {
    pub fn new() -> Self {
        let thinkers = LruCache::new(const { NonZero::new(2).unwrap() });
        let desk = Desk { thinkers, ration: Ration { saved: MAX_SAVED, at: Instant::now() } };
        Self { desk: Arc::new(Mutex::new(desk)), waiting: Semaphore::new(MAX_WAITING) }
    }
}

impl Run {
    /// A model's move in an unfinished position.
    pub async fn advise(&self, model: FileHash, position: Position, mut effort: Effort) -> Result<Advice> {
        let busy = |_| Refusal::new(ErrorCode::Overloaded, "too many positions are waiting for a move");
        let _place = self.adviser.waiting.try_acquire().map_err(busy)?;
        let mut desk = self.adviser.desk.clone().lock_owned().await;
        effort.tree_mb = effort.tree_mb.min(MAX_TREE_MB);
        if !self.is_view {
            let [wait, time] = desk.ration.plan(Instant::now());
            tokio::time::sleep(wait).await;
            effort.time = Some(time.min(effort.time.unwrap_or(time)));
        }
        let (dir, game) = (self.dir.clone(), self.game);
        blocking(move || {
            let start = Instant::now();
            let load = || dir.model(model).map(|model| Thinker::new(&game, &model, NonZero::<usize>::MIN));
            let thought = desk.thinkers.try_get_or_insert_mut(model, load).and_then(|thinker| {
                // What it found for a hint must not make a weak setting play well.
                thinker.forget();
                Ok(thinker.think(&position, effort, &|| false)?)
            });
            desk.ration.spend(Instant::now(), start.elapsed());
            Ok(advice(&position, &thought?))
        })
        .await
    }
}

fn advice(position: &Position, thought: &Thought) -> Advice {
    let simulations = thought.simulations();
    let weights = match (&thought.moves[..], simulations) {
        ([], _) => vec![(thought.action, 1.0)],
        (moves, 0) => moves.iter().map(|root| (root.action, root.prior)).collect(),
        (moves, _) => moves.iter().map(|root| (root.action, root.visits as f32)).collect(),
    };
    Advice {
        best: boards::describe(position, thought.action),
        opinion: boards::opinion(position, thought.value, weights),
        exact: thought.exact.is_some(),
        simulations,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_thinking_gets_only_its_share_even_if_it_overruns() {
        for overrun in [1, 5] {
            let start = Instant::now();
            let (mut ration, mut now, mut spent) =
                (Ration { saved: MAX_SAVED, at: start }, start, Duration::ZERO);
            while now - start < Duration::from_secs(1000) {
                let [wait, time] = ration.plan(now);
                let took = overrun * time.min(Duration::from_secs(2));
                (now, spent) = (now + wait + took, spent + took);
                ration.spend(now, took);
            }
            assert!((195..=210).contains(&spent.as_secs()), "{spent:?}");
        }
    }
}
