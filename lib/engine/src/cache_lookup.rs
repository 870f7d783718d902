//! Keeps cached leaves out of a batch that is being filled.

use spar_encoding::{Batch, NetworkOutput};
use spar_search::{CacheKey, EvaluationCache};

pub(crate) enum Lookup<'a> {
    /// The leaf has been removed from the batch.
    Hit(NetworkOutput<'a>),
    /// The leaf stays in the batch. Its output belongs in the cache under this key.
    Miss(CacheKey),
}

/// Looks up the leaf that a search has just added to `batch`. `model_key` keeps different models' entries apart.
#[inline]
pub(crate) fn look_up_last<'a>(
    cache: &'a mut EvaluationCache,
    model_key: u64,
    batch: &mut Batch,
) -> Lookup<'a> {
    let position = batch.get(batch.len() - 1);
    let key = cache.key(model_key, position);
    let Some(output) = cache.get(key, position) else { return Lookup::Miss(key) };
    batch.pop();
    Lookup::Hit(output)
}
