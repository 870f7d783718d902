//! Searches positions for the browser, on the CPU. It takes one at a time, under a rate limit, so that training
//! keeps its cores.

use std::{
    num::NonZero,
    sync::Arc,
    time::{Duration, Instant},
};

use lru::LruCache;
use spar_api::{Advice, ErrorCode};
use spar_engine::{Analysis, Engine, SearchLimits};
use spar_games::{Position, Rules};
use spar_model::FileHash;
use spar_run::RunDir;
use spar_search::GameKind;
use tokio::sync::{Mutex, Semaphore};

use super::boards;
use crate::error::{HttpError, Result, blocking};

const MAX_WAITING: usize = 8;
/// The share of one core that all browsers get together, and the most seconds that can be saved up for a burst.
const SHARE: f64 = 0.2;
const MAX_SAVED: f64 = 4.0;
/// A search waits until the bucket holds this many seconds.
const SHORTEST: f64 = 0.05;
/// Far below a command's default, since the memory is the run's. It holds some 23,000 simulations of 15x15 Gomoku.
const MAX_TREE_MB: u32 = 128;

/// A token bucket whose tokens are seconds of search. An overrun leaves it in debt.
struct TokenBucket {
    saved: f64,
    at: Instant,
}

impl TokenBucket {
    fn refill(&mut self, now: Instant) -> f64 {
        self.saved = (self.saved + SHARE * (now - self.at).as_secs_f64()).min(MAX_SAVED);
        self.at = now;
        self.saved
    }

    /// How long to wait, and how long the search may then take.
    fn plan(&mut self, now: Instant) -> [Duration; 2] {
        let saved = self.refill(now);
        [(SHORTEST - saved).max(0.0) / SHARE, saved.max(SHORTEST)].map(Duration::from_secs_f64)
    }

    fn spend(&mut self, now: Instant, time: Duration) {
        self.saved = self.refill(now) - time.as_secs_f64();
    }
}

/// What one search needs for itself.
struct Searcher {
    /// Room for two: the model that is being played against, and the champion.
    engines: LruCache<FileHash, Engine>,
    bucket: TokenBucket,
}

pub(crate) struct AnalysisService {
    dir: RunDir,
    game: GameKind,
    is_rate_limited: bool,
    searcher: Arc<Mutex<Searcher>>,
    waiting: Semaphore,
}

impl AnalysisService {
    /// `is_rate_limited` protects a run that is training in this process.
    pub fn new(dir: RunDir, game: GameKind, is_rate_limited: bool) -> Self {
        let engines = LruCache::new(const { NonZero::new(2).unwrap() });
        let bucket = TokenBucket { saved: MAX_SAVED, at: Instant::now() };
        let searcher = Arc::new(Mutex::new(Searcher { engines, bucket }));
        Self { dir, game, is_rate_limited, searcher, waiting: Semaphore::new(MAX_WAITING) }
    }

    /// A model's move in a position where a seat is to move.
    pub async fn analyze(
        &self,
        model: FileHash,
        position: Position,
        mut limits: SearchLimits,
    ) -> Result<Advice> {
        let busy = |_| HttpError::new(ErrorCode::Overloaded, "too many positions are waiting for a move");
        let _queued = self.waiting.try_acquire().map_err(busy)?;
        let mut searcher = self.searcher.clone().lock_owned().await;
        limits.tree_mb = limits.tree_mb.min(MAX_TREE_MB);
        if self.is_rate_limited {
            let [wait, time] = searcher.bucket.plan(Instant::now());
            tokio::time::sleep(wait).await;
            limits.time = Some(time.min(limits.time.unwrap_or(time)));
        }
        let dir = self.dir.clone();
        let game = self.game;
        blocking(move || {
            let start = Instant::now();
            let load = || {
                let model = dir.model(model)?;
                spar_interpreter::expect_runnable(model.shape())?;
                anyhow::Ok(Engine::new(&game, &model, NonZero::<usize>::MIN))
            };
            let analysis = searcher.engines.try_get_or_insert_mut(model, load).and_then(|engine| {
                // What it found for a hint must not make a weak setting play well.
                engine.forget();
                Ok(engine.think(&position, limits, &|| false)?)
            });
            searcher.bucket.spend(Instant::now(), start.elapsed());
            Ok(advice(&game.rules, &position, &analysis?))
        })
        .await
    }
}

fn advice(rules: &Rules, position: &Position, analysis: &Analysis) -> Advice {
    let simulations = analysis.simulations();
    let weights = match (&analysis.moves[..], simulations) {
        ([], _) => vec![(analysis.action, 1.0)],
        (moves, 0) => moves.iter().map(|root| (root.action, root.prior)).collect(),
        (moves, _) => moves.iter().map(|root| (root.action, root.visits as f32)).collect(),
    };
    let move_returns = analysis.moves.iter().filter_map(|root| {
        root.value.map(|value| (root.action.0, boards::expected_return(rules, position, value)))
    });
    Advice {
        best: boards::describe(position, analysis.action),
        opinion: boards::opinion(rules, position, analysis.value, Some(analysis.returns), weights),
        exact: analysis.exact.is_some(),
        simulations,
        move_returns: move_returns.collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_thinking_gets_only_its_share_even_if_it_overruns() {
        for overrun in [1, 5] {
            let start = Instant::now();
            let mut bucket = TokenBucket { saved: MAX_SAVED, at: start };
            let mut now = start;
            let mut spent = Duration::ZERO;
            while now - start < Duration::from_secs(1000) {
                let [wait, time] = bucket.plan(now);
                let took = overrun * time.min(Duration::from_secs(2));
                now += wait + took;
                spent += took;
                bucket.spend(now, took);
            }
            assert!((195..=210).contains(&spent.as_secs()), "{spent:?}");
        }
    }
}
