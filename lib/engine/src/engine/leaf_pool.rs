//! Evaluates one search's leaves through a cache: on one CPU thread, on several, or through a [`LeafBatcher`].

use std::{num::NonZero, thread};

use crossbeam_channel::{Receiver, Sender};
use spar_encoding::{Batch, NetworkOutputs};
use spar_games::Rules;
use spar_interpreter::cpu_backend;
use spar_model::{Backend, BackendError, CpuBackend, HashedModel, Int8Kernel, Model};
use spar_search::{CacheKey, EvaluationCache, Search, Step};

use super::leaf_batcher::{ActiveSearch, LeafBatcher};
use crate::cache_lookup::{Lookup, look_up_last};

/// Enough that handing a batch to another thread costs little beside evaluating it.
const LEAVES_PER_THREAD: usize = 8;
/// The evaluations of a few seconds of search.
const CACHE_CAPACITY: usize = 1 << 16;
/// For a search that is one of hundreds in the process.
const SMALL_CACHE_CAPACITY: usize = 1 << 12;

/// Leaves that are in flight together. Its buffers go to an inference thread and back, so a step allocates nothing.
struct LeafBatch {
    /// The cache misses, which the network has to evaluate.
    batch: Batch,
    outputs: NetworkOutputs,
    /// The outputs of the cache hits.
    hits: NetworkOutputs,
    /// Every leaf in the order that the search gave them: the key of a miss, or None for a hit.
    keys: Vec<Option<CacheKey>>,
}

/// An extra CPU thread with its own copy of the model. It ends when this is dropped.
struct InferenceThread {
    requests: Sender<LeafBatch>,
    replies: Receiver<Result<LeafBatch, BackendError>>,
    /// None while the thread has it.
    leaves: Option<LeafBatch>,
}

impl InferenceThread {
    fn start(rules: &Rules, mut backend: Box<dyn Backend>) -> Self {
        let (requests, inbox) = crossbeam_channel::bounded::<LeafBatch>(1);
        let (outbox, replies) = crossbeam_channel::bounded(1);
        thread::spawn(move || {
            for mut leaves in inbox {
                let evaluated = backend.evaluate(&leaves.batch, &mut leaves.outputs);
                if outbox.send(evaluated.map(|()| leaves)).is_err() {
                    break;
                }
            }
        });
        Self { requests, replies, leaves: Some(LeafBatch::new(rules)) }
    }
}

/// What evaluates the leaves that stay on the search's own thread.
enum LeafBackend {
    Cpu {
        /// int8, whose outputs are the same on every CPU. It evaluates single leaves.
        deterministic: Box<dyn Backend>,
        /// This CPU's fastest backend for larger batches, unless that is int8 too.
        fastest: Option<Box<dyn Backend>>,
        /// The smallest batch at which that backend runs at full speed.
        min_efficient_batch: usize,
    },
    Batched {
        batcher: LeafBatcher,
        model: HashedModel,
        /// The most leaves that the search sends at once.
        max_leaves: usize,
    },
}

impl LeafBackend {
    /// `width` is the number of leaves that the whole step was to take.
    fn evaluate(&mut self, leaves: &mut LeafBatch, width: usize) -> Result<(), BackendError> {
        match self {
            Self::Cpu { fastest: Some(fastest), .. } if width > 1 => {
                fastest.evaluate(&leaves.batch, &mut leaves.outputs)
            }
            Self::Cpu { deterministic, .. } => deterministic.evaluate(&leaves.batch, &mut leaves.outputs),
            Self::Batched { .. } if leaves.batch.is_empty() => Ok(()),
            Self::Batched { batcher, model, .. } => {
                leaves.outputs = batcher.evaluate(model, &leaves.batch)?;
                Ok(())
            }
        }
    }
}

pub(super) struct LeafPool {
    backend: LeafBackend,
    leaves: LeafBatch,
    extra_threads: Vec<InferenceThread>,
    cache: EvaluationCache,
    /// Takes the model's place in the cache's keys, so that incrementing it invalidates every entry.
    cache_version: u64,
}

impl LeafPool {
    pub fn new(rules: &Rules, model: &Model, threads: NonZero<usize>) -> Self {
        let cpu = CpuBackend::best();
        let backend = LeafBackend::Cpu {
            deterministic: cpu_backend(CpuBackend::Int8(Int8Kernel::best()), model),
            fastest: matches!(cpu, CpuBackend::Winograd(_)).then(|| cpu_backend(cpu, model)),
            min_efficient_batch: cpu.least_batch(),
        };
        Self {
            backend,
            leaves: LeafBatch::new(rules),
            extra_threads: (1..threads.get())
                .map(|_| InferenceThread::start(rules, cpu_backend(cpu, model)))
                .collect(),
            cache: EvaluationCache::new(rules, CACHE_CAPACITY),
            cache_version: 0,
        }
    }

    pub fn batched(rules: &Rules, model: &HashedModel, batcher: &LeafBatcher, max_leaves: usize) -> Self {
        let capacity = if max_leaves == 1 { SMALL_CACHE_CAPACITY } else { CACHE_CAPACITY };
        Self {
            backend: LeafBackend::Batched { batcher: batcher.clone(), model: model.clone(), max_leaves },
            leaves: LeafBatch::new(rules),
            extra_threads: Vec::new(),
            cache: EvaluationCache::new(rules, capacity),
            cache_version: 0,
        }
    }

    /// Hold the result while calling [`step`](Self::step), so that a batcher knows to expect leaves.
    pub fn begin_search(&self) -> Option<ActiveSearch> {
        match &self.backend {
            LeafBackend::Cpu { .. } => None,
            LeafBackend::Batched { batcher, .. } => Some(batcher.begin_search()),
        }
    }

    /// Whether a search with no time limit evaluates each leaf by itself, on the deterministic backend.
    pub fn takes_single_leaves(&self) -> bool {
        matches!(self.backend, LeafBackend::Cpu { .. }) && self.extra_threads.is_empty()
    }

    /// Invalidates the cache.
    pub fn forget(&mut self) {
        self.cache_version += 1;
    }

    /// Takes a batch of leaves, evaluates them and backs them up. Returns how many, or None once the search is done.
    ///
    /// The leaves of one batch are chosen under virtual loss, without one another's values, so a batch is at most a
    /// sixteenth of the `evaluated` so far. A single CPU thread batches only if it `is_timed`. Otherwise it takes one
    /// leaf at a time, and its moves are the same on any machine.
    pub fn step(
        &mut self,
        search: &mut dyn Search,
        evaluated: usize,
        is_timed: bool,
    ) -> Result<Option<usize>, BackendError> {
        let threads = 1 + self.extra_threads.len();
        let max_width = match self.backend {
            LeafBackend::Batched { max_leaves, .. } => max_leaves,
            LeafBackend::Cpu { .. } if threads > 1 => threads * LEAVES_PER_THREAD,
            LeafBackend::Cpu { min_efficient_batch, .. } if is_timed => min_efficient_batch,
            LeafBackend::Cpu { .. } => 1,
        };
        let width = (evaluated / 16).clamp(1, max_width);
        let busy_threads = (width / 2).clamp(1, threads);
        let extra_threads = &mut self.extra_threads[..busy_threads - 1];
        let mut last_step = Step::Leaf;
        let mut fill = |leaves: &mut LeafBatch| {
            if last_step == Step::Leaf {
                last_step = leaves.fill(search, &mut self.cache, self.cache_version, width / busy_threads);
            }
        };
        let gone = || BackendError("a helper thread has stopped".into());
        for thread in extra_threads.iter_mut() {
            let mut leaves = thread.leaves.take().ok_or_else(gone)?;
            fill(&mut leaves);
            thread.requests.send(leaves).map_err(|_| gone())?;
        }
        fill(&mut self.leaves);
        self.backend.evaluate(&mut self.leaves, width)?;

        // The search expects outputs in the order in which it gave the leaves.
        let mut count = 0;
        for thread in extra_threads {
            let mut leaves = thread.replies.recv().map_err(|_| gone())??;
            count += leaves.deliver(search, &mut self.cache);
            thread.leaves = Some(leaves);
        }
        count += self.leaves.deliver(search, &mut self.cache);
        Ok((last_step != Step::Done).then_some(count))
    }
}

impl LeafBatch {
    fn new(rules: &Rules) -> Self {
        Self {
            batch: Batch::new(rules.geometry),
            outputs: NetworkOutputs::default(),
            hits: NetworkOutputs::default(),
            keys: Vec::new(),
        }
    }

    /// Takes leaves until `width` of them need the network. Returns the search's last step.
    fn fill(
        &mut self,
        search: &mut dyn Search,
        cache: &mut EvaluationCache,
        cache_version: u64,
        width: usize,
    ) -> Step {
        // A hit also holds its virtual loss until the batch is back, so hits have the same limit.
        while self.batch.len() < width && self.hits.len() < width {
            let step = search.next_leaf(&mut self.batch);
            if step != Step::Leaf {
                return step;
            }
            match look_up_last(cache, cache_version, &mut self.batch) {
                Lookup::Hit(output) => {
                    self.hits.push_values(output.values(), output.logits.iter().copied());
                    self.keys.push(None);
                }
                Lookup::Miss(key) => self.keys.push(Some(key)),
            }
        }
        Step::Leaf
    }

    /// Gives the search each leaf's output, in order, and returns how many there were.
    fn deliver(&mut self, search: &mut dyn Search, cache: &mut EvaluationCache) -> usize {
        let count = self.keys.len();
        let mut misses = 0;
        for (index, key) in self.keys.drain(..).enumerate() {
            let Some(key) = key else {
                search.answer(self.hits.get(index - misses));
                continue;
            };
            cache.put(key, self.batch.get(misses), self.outputs.get(misses));
            search.answer(self.outputs.get(misses));
            misses += 1;
        }
        self.batch.clear();
        self.hits.clear();
        count
    }
}

#[cfg(test)]
mod tests {
    use spar_model::Shape;
    use spar_search::{Algorithm, Puct, Registry, Settings};

    use super::*;

    /// Tic-tac-toe is full of transpositions, so hits and misses mix. An output that is out of order has the wrong
    /// number of logits, on which the search panics.
    #[test]
    fn every_leaf_gets_its_own_answer_and_forgetting_repeats_a_search() {
        let game = Registry::builtin().get("tictactoe").unwrap();
        let model = Model::random("tictactoe", Shape::resnet(game.rules.geometry, 1, 16, 8), 0);
        for (threads, is_timed) in [(1, false), (1, true), (3, true)] {
            let mut pool = LeafPool::new(&game.rules, &model, NonZero::new(threads).unwrap());
            let mut search = game.new_search();
            let [first, second] = [(); 2].map(|()| {
                pool.forget();
                search.start(
                    &game.rules.start(),
                    Settings { simulations: 2000, algorithm: Algorithm::Puct(Puct::default()) },
                    0,
                );
                let mut evaluated = 0;
                while let Some(leaves) = pool.step(&mut *search, evaluated, is_timed).unwrap() {
                    evaluated += leaves;
                }
                search.root_moves()
            });
            assert_eq!(first.iter().map(|root_move| root_move.visits).sum::<u32>(), 2000);
            assert_eq!(first, second);
        }
    }
}
