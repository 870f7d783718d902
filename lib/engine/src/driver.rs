//! Plays many games at once on one thread. Each round takes one leaf from every game's search, evaluates the leaves in
//! one batch for each model, and hands the outputs back.

use std::ops::Range;

use spar_encoding::{Batch, Geometry, NetworkOutputs};
use spar_games::Position;
use spar_model::{FileHash, Inference};
use spar_search::{CacheKey, EvaluationCache, GameKind, Search, SearchResult, Settings, Step};

use crate::cache_lookup::{Lookup, look_up_last};

/// Cache hits that one slot may have in a round. In a small game the cache can hold every position, and without a
/// limit the round would never end.
const MAX_HITS_IN_A_ROW: usize = 32;

/// One move to be searched.
pub struct Task<'a> {
    /// The root, where a seat must be to move.
    pub position: &'a Position,
    /// The algorithm and the number of simulations.
    pub settings: Settings,
    /// Seeds the search's noise.
    pub seed: u64,
    /// The model that evaluates every leaf of this search.
    pub model: FileHash,
}

/// The games that a [`Driver`] plays, one in each numbered slot: training games, or those of a gating match.
pub trait GameSlots {
    /// The next move to search in a slot. None leaves the slot idle for this round.
    fn next_task(&mut self, slot: usize) -> Option<Task<'_>>;

    /// Takes the result of the slot's last task.
    fn finish_task(&mut self, slot: usize, result: SearchResult<'_>);
}

/// The leaves of one round that go to one model.
struct ModelBatch {
    model: FileHash,
    batch: Batch,
    /// For each position of `batch`, the slot that it came from and its key in the cache.
    origins: Vec<(usize, Option<CacheKey>)>,
    outputs: NetworkOutputs,
}

/// One round's leaves. They can be evaluated on another thread, while the driver searches other slots.
#[derive(Default)]
pub struct Leaves {
    batches: Vec<ModelBatch>,
    cache_hits: usize,
}

/// How many of a round's leaves were evaluated, and how many were found in the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeafCounts {
    /// Leaves that the network evaluated.
    pub evaluated: usize,
    /// Cache hits.
    pub cached: usize,
}

struct Slot {
    search: Box<dyn Search>,
    /// The model of the search in progress. None between tasks.
    model: Option<FileHash>,
    /// Whether its search waits for a batched game to compute a move.
    is_deferred: bool,
}

/// A fixed number of game slots, each with its own reusable search.
pub struct Driver {
    geometry: Geometry,
    slots: Vec<Slot>,
    cache: Option<EvaluationCache>,
    /// Buffers that [`round`](Self::round) reuses.
    spare: Leaves,
}

impl Driver {
    /// A driver with idle slots and no evaluation cache.
    pub fn new(game: &GameKind, slots: usize) -> Self {
        let idle = |_| Slot { search: game.new_search(), model: None, is_deferred: false };
        let slots = (0..slots).map(idle).collect();
        Self { geometry: game.rules.geometry, slots, cache: None, spare: Leaves::default() }
    }

    /// A driver that caches about `capacity` evaluations.
    ///
    /// A position may get the cached output of its mirror image, so one slot's moves then depend on the other slots'.
    /// That is harmless in self-play, but the games of a match must be independent.
    pub fn with_cache(game: &GameKind, slots: usize, capacity: usize) -> Self {
        Self {
            cache: (capacity > 0).then(|| EvaluationCache::new(&game.rules, capacity)),
            ..Self::new(game, slots)
        }
    }

    /// Advances every slot by one network evaluation. After an error, call [`abandon`](Self::abandon).
    pub fn round(
        &mut self,
        games: &mut impl GameSlots,
        inference: &mut dyn Inference,
    ) -> anyhow::Result<LeafCounts> {
        let mut leaves = std::mem::take(&mut self.spare);
        self.gather(0..self.slots.len(), games, &mut leaves);
        leaves.evaluate(inference)?;
        let counts = self.deliver(&mut leaves);
        self.spare = leaves;
        Ok(counts)
    }

    /// Drops every search in progress.
    pub fn abandon(&mut self) {
        for slot in &mut self.slots {
            slot.model = None;
        }
    }

    /// Takes a leaf from each of these slots. Their previous leaves must have been delivered.
    pub fn gather(&mut self, slots: Range<usize>, games: &mut impl GameSlots, leaves: &mut Leaves) {
        // The first deferred search to go on has the moves of them all computed, so they come last.
        for is_deferred in [false, true] {
            for slot in slots.clone() {
                if self.slots[slot].is_deferred == is_deferred {
                    self.gather_one(slot, games, leaves);
                }
            }
        }
    }

    /// Hands evaluated leaves back to their searches, and empties `leaves`.
    pub fn deliver(&mut self, leaves: &mut Leaves) -> LeafCounts {
        let mut counts = LeafCounts { evaluated: 0, cached: std::mem::take(&mut leaves.cache_hits) };
        for ModelBatch { batch, origins, outputs, .. } in &mut leaves.batches {
            counts.evaluated += origins.len();
            for (index, (slot, key)) in origins.drain(..).enumerate() {
                self.slots[slot].search.answer(outputs.get(index));
                if let Some(cache) = &mut self.cache
                    && let Some(key) = key
                {
                    cache.put(key, batch.get(index), outputs.get(index));
                }
            }
            batch.clear();
        }
        counts
    }

    /// Runs a slot until one of its leaves needs the network, finishing and starting searches on the way.
    fn gather_one(&mut self, index: usize, games: &mut impl GameSlots, leaves: &mut Leaves) {
        let slot = &mut self.slots[index];
        slot.is_deferred = false;
        let hit_limit = leaves.cache_hits + MAX_HITS_IN_A_ROW;
        while leaves.cache_hits < hit_limit {
            let Some(model) = slot.model else {
                let Some(task) = games.next_task(index) else { return };
                slot.search.start(task.position, task.settings, task.seed);
                slot.model = Some(task.model);
                continue;
            };
            let ModelBatch { batch, origins, .. } = leaves.batch_for(model, self.geometry);
            match (slot.search.next_leaf(batch), &mut self.cache) {
                (Step::Leaf, None) => {
                    origins.push((index, None));
                    return;
                }
                (Step::Leaf, Some(cache)) => match look_up_last(cache, model.prefix(), batch) {
                    Lookup::Hit(output) => {
                        slot.search.answer(output);
                        leaves.cache_hits += 1;
                    }
                    Lookup::Miss(key) => {
                        origins.push((index, Some(key)));
                        return;
                    }
                },
                (Step::Waiting, _) => {}
                (Step::Deferred, _) => {
                    slot.is_deferred = true;
                    return;
                }
                (Step::Done, _) => {
                    games.finish_task(index, slot.search.conclude());
                    slot.model = None;
                }
            }
        }
    }
}

impl Leaves {
    /// Evaluates the leaves, in one batch for each model.
    pub fn evaluate(&mut self, inference: &mut dyn Inference) -> anyhow::Result<()> {
        for ModelBatch { model, batch, origins, outputs } in &mut self.batches {
            if !origins.is_empty() {
                inference.evaluate(*model, batch, outputs)?;
            }
        }
        Ok(())
    }

    /// A new model takes over an empty batch, so there are never more batches than models in use at once.
    fn batch_for(&mut self, model: FileHash, geometry: Geometry) -> &mut ModelBatch {
        let batches = &mut self.batches;
        let own = batches.iter().position(|batch| batch.model == model);
        let reusable = own.or_else(|| batches.iter().position(|batch| batch.origins.is_empty()));
        let index = reusable.unwrap_or(batches.len());
        if reusable.is_none() {
            batches.push(ModelBatch {
                model,
                batch: Batch::new(geometry),
                origins: Vec::new(),
                outputs: NetworkOutputs::default(),
            });
        }
        batches[index].model = model;
        &mut batches[index]
    }
}
