//! What the lanes of one device share.

use std::{cell::LazyCell, collections::HashMap, num::NonZero, sync::Arc, time::Duration};

use lru::LruCache;
use parking_lot::Mutex;
use spar_device::{FastPath, FastPaths, Target};
use spar_model::{FileHash, HashedModel, Shape};
use tch::{Kind, Tensor};

use super::{
    executor::{DeviceWeights, largest_graph_batch},
    trial::{InferenceTrial, TrialModels},
    weights::{pack, packed_len},
};
use crate::{BatchLimit, SelfCheck, Stream, TorchError, exclusively, saturating_size, tch_device};

const CANDIDATES: FastPaths = FastPaths::NONE
    .with(FastPath::Streams)
    .with(FastPath::Fp16)
    .with(FastPath::Fusion)
    .with(FastPath::Graphs);
/// The weights of recent models may take this much of the device's memory. Two are kept however large they are,
/// since a match needs two.
const WEIGHT_BYTES: usize = 256 << 20;
const MAX_MODELS: usize = 32;
/// A run makes models for ever, and only recent ones are asked for.
const REMEMBERED_OVERFLOWS: NonZero<usize> = NonZero::new(64).unwrap();

/// A device that answers positions, for any number of [`Lane`](super::Lane)s.
pub struct InferenceDevice {
    pub(super) target: Target,
    max_batch: usize,
    /// Never held while a stream is used, since a thread with exclusive access may be waiting for it.
    state: Mutex<State>,
}

struct State {
    weights: LruCache<(FileHash, Kind), Tensor>,
    /// Models whose outputs are not finite in fp16.
    overflowing: LruCache<FileHash, ()>,
    /// The least time that a position has taken, in seconds.
    best_seconds: HashMap<Shape, f64>,
    batch_limits: HashMap<Shape, BatchLimit>,
}

impl InferenceDevice {
    /// Larger batches than `max_batch` are run in parts.
    pub fn new(target: Target, max_batch: usize) -> Arc<Self> {
        let state = State {
            weights: LruCache::unbounded(),
            overflowing: LruCache::new(REMEMBERED_OVERFLOWS),
            best_seconds: HashMap::new(),
            batch_limits: HashMap::new(),
        };
        Arc::new(Self { target, max_batch, state: Mutex::new(state) })
    }

    pub(super) fn self_check(&self, shape: Shape) -> SelfCheck {
        // Only convolutions are fused.
        let candidates =
            if shape.architecture.is_spatial() { CANDIDATES } else { CANDIDATES.without(FastPath::Fusion) };
        SelfCheck { target: self.target, work: "inference", shape, candidates }
    }

    /// The fast paths for a shape. The first call checks them, and measures the device's full speed.
    pub fn fast_paths(&self, shape: Shape) -> Result<FastPaths, TorchError> {
        let models = LazyCell::new(|| TrialModels::new(shape));
        let trial = |batch_size, paths| {
            InferenceTrial::new(&models, batch_size, paths, tch_device(self.target.device))
        };
        let saturate = |paths| saturating_size(self.max_batch, |batch_size| trial(batch_size, paths));
        let mut trial_size = None;
        let paths = self.self_check(shape).choose(|paths| {
            let batch_size = match trial_size {
                Some(known) => known,
                // A larger batch might get no graph, and graphs would then pass untried.
                None => saturate(FastPaths::NONE)?.0.min(largest_graph_batch(shape)),
            };
            trial_size = Some(batch_size);
            trial(batch_size, paths)
        })?;

        let is_measured = || self.state.lock().best_seconds.contains_key(&shape);
        if !is_measured() {
            exclusively(|| {
                if !is_measured() {
                    // Full batches gain little by graphs, and a capture is one more thing that could fail.
                    let (batch_size, time) = saturate(paths.without(FastPath::Graphs))?;
                    self.note_time(shape, batch_size, time);
                }
                Ok::<_, TorchError>(())
            })?;
        }
        Ok(paths)
    }

    pub(super) fn note_time(&self, shape: Shape, positions: usize, time: Duration) {
        let seconds = time.as_secs_f64() / positions as f64;
        let mut state = self.state.lock();
        let best = state.best_seconds.entry(shape).or_insert(seconds);
        *best = best.min(seconds);
    }

    pub(super) fn best_seconds_per_position(&self, shape: Shape) -> Option<f64> {
        self.state.lock().best_seconds.get(&shape).copied()
    }

    /// A model's weights, which are uploaded on `stream` unless some lane has used them lately.
    pub(super) fn weights(
        &self,
        model: &HashedModel,
        kind: Kind,
        stream: &Stream,
    ) -> Result<DeviceWeights, TorchError> {
        let hash = model.hash;
        let mut state = self.state.lock();
        if let Some(packed) = state.weights.get(&(hash, kind)) {
            return Ok(DeviceWeights { hash, packed: packed.shallow_clone() });
        }
        state.make_room(packed_len(model.model.shape()) as usize * kind.elt_size_in_bytes());
        drop(state);
        // This copy waits, so the weights are complete before another stream can see them.
        let packed = stream.run(|| Ok(pack(&model.model, kind).to_device(stream.device())))?;
        self.state.lock().weights.put((hash, kind), packed.shallow_clone());
        Ok(DeviceWeights { hash, packed })
    }

    pub(super) fn evict_weights(&self) {
        self.state.lock().weights.clear();
    }

    pub(super) fn overflows_fp16(&self, model: FileHash) -> bool {
        self.state.lock().overflowing.get(&model).is_some()
    }

    /// Returns whether this is news.
    pub(super) fn note_overflow(&self, model: FileHash) -> bool {
        self.state.lock().overflowing.put(model, ()).is_none()
    }

    pub(super) fn batch_limit(&self, shape: Shape) -> usize {
        self.state.lock().batch_limits.entry(shape).or_default().part_of(self.max_batch)
    }

    /// Returns false if the limit is one position already.
    pub(super) fn halve_batch_limit(&self, shape: Shape) -> bool {
        self.state.lock().batch_limits.entry(shape).or_default().halve(self.max_batch)
    }
}

impl State {
    /// Evicts before the next model is loaded, so that the two never need room together.
    fn make_room(&mut self, needed_bytes: usize) {
        let bytes_of = |packed: &Tensor| packed.numel() * packed.kind().elt_size_in_bytes();
        while self.weights.len() > 1 {
            let held_bytes: usize = self.weights.iter().map(|(_, packed)| bytes_of(packed)).sum();
            if self.weights.len() < MAX_MODELS && held_bytes + needed_bytes <= WEIGHT_BYTES {
                break;
            }
            self.weights.pop_lru();
        }
    }
}
