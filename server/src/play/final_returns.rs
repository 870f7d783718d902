//! Each seat's return in stored games. Finding it takes a replay, and the page asks every two seconds, so it is cached.

use std::num::NonZero;

use lru::LruCache;
use parking_lot::Mutex;
use spar_games::{Returns, Rules};
use spar_run::{RunError, store::Store};

use crate::error::{Result, blocking};

const CACHED_GAMES: NonZero<usize> = NonZero::new(1000).unwrap();

/// By the index of the game.
pub(crate) struct FinalReturns(Mutex<LruCache<u64, Returns>>);

impl FinalReturns {
    pub fn new() -> Self {
        Self(Mutex::new(LruCache::new(CACHED_GAMES)))
    }

    /// None if the game has been pruned or is damaged, so that one such game does not fail a list.
    pub async fn of(&self, store: &Store, rules: Rules, index: u64) -> Result<Option<Returns>> {
        if let Some(&returns) = self.0.lock().get(&index) {
            return Ok(Some(returns));
        }
        let record = match store.game(index).await {
            Err(RunError::NotFound(_) | RunError::Damaged(_)) => return Ok(None),
            found => found?,
        };
        let replay = move || record.replay(&rules, |_, _| ()).ok().map(|(end, _)| record.returns(&end));
        let returns = blocking(move || Ok(replay())).await?;
        if let Some(returns) = returns {
            self.0.lock().put(index, returns);
        }
        Ok(returns)
    }
}
