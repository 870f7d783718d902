//! One thread's use of a device. It recovers from errors by using less memory or fewer fast paths.

use std::{
    collections::HashMap,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use spar_device::{FastPath, FastPaths};
use spar_encoding::{Batch, NetworkOutputs};
use spar_model::{BackendError, HashedModel, ModelRunner, Shape};

use super::{
    InferenceDevice,
    executor::{Executor, Failure, kind_of},
};
use crate::{TorchError, check_arithmetic, exclusively, tch_device};

/// Enough for the sizes that a comparison of runs meets, and few enough that no two share a stream.
const MAX_EXECUTORS: usize = 8;
/// An executor that has been unused for this long is dropped, as after the network has grown.
const MAX_IDLE: Duration = Duration::from_secs(60);
/// Before each smaller try, another process gets this long to give memory back.
const MEMORY_PAUSE: Duration = Duration::from_millis(100);

/// All that an executor is built from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ExecutorKey {
    shape: Shape,
    paths: FastPaths,
    max_batch: usize,
}

/// Runs any model on a device. cuDNN keeps its tuning for each thread, so a lane should stay on one.
pub struct Lane {
    device: Arc<InferenceDevice>,
    /// Each with the time of its last use.
    executors: HashMap<ExecutorKey, (Executor, Instant)>,
}

impl Lane {
    /// Call this on the thread that will use it.
    pub fn new(device: Arc<InferenceDevice>) -> Self {
        // Copying a large batch would otherwise wake a thread for every core.
        crate::set_threads(1);
        Self { device, executors: HashMap::new() }
    }

    fn key_for(&self, model: &HashedModel) -> Result<ExecutorKey, TorchError> {
        let shape = model.model.shape();
        let mut paths = self.device.fast_paths(shape)?;
        if self.device.overflows_fp16(model.hash) {
            paths = paths.without(FastPath::Fp16);
        }
        Ok(ExecutorKey { shape, paths, max_batch: self.device.batch_limit(shape) })
    }

    fn run(
        &mut self,
        key: ExecutorKey,
        model: &HashedModel,
        batch: &Batch,
        outputs: &mut NetworkOutputs,
    ) -> Result<(), Failure> {
        let kept = self.executors.remove(&key);
        self.drop_unwanted_executors();
        // After a failure it is not put back, so nothing that was half done is used again.
        let mut executor = match kept {
            Some((executor, _)) => executor,
            None => {
                Executor::new(key.shape, key.max_batch, key.paths, tch_device(self.device.target.device))?
            }
        };
        let weights = self.device.weights(model, kind_of(key.paths), executor.stream())?;
        let start = Instant::now();
        executor.evaluate(&weights, batch, outputs)?;
        self.device.note_time(key.shape, batch.len(), start.elapsed());
        self.executors.insert(key, (executor, Instant::now()));
        Ok(())
    }

    /// Leaves room for one more.
    fn drop_unwanted_executors(&mut self) {
        let mut uses: Vec<Instant> = self.executors.values().map(|&(_, used)| used).collect();
        uses.sort_by_key(|&used| std::cmp::Reverse(used));
        let too_old = uses.get(MAX_EXECUTORS - 1).copied();
        self.executors.retain(|key, (_, used)| {
            let is_oversized = key.max_batch > self.device.batch_limit(key.shape);
            Some(*used) > too_old && used.elapsed() < MAX_IDLE && !is_oversized
        });
    }

    fn evict(&mut self) {
        self.executors.clear();
        self.device.evict_weights();
    }

    /// Each retry has given something up for good, so there are only a few.
    fn evaluate_or_degrade(
        &mut self,
        model: &HashedModel,
        batch: &Batch,
        outputs: &mut NetworkOutputs,
    ) -> Result<(), TorchError> {
        let check = self.device.self_check(model.model.shape());
        loop {
            let key = self.key_for(model)?;
            match self.run(key, model, batch, outputs) {
                Ok(()) if outputs.is_finite() || !key.paths.contains(FastPath::Fp16) => return Ok(()),
                Ok(()) => self.note_overflow(model),
                Err(Failure::Capture(error)) => check.withdraw(FastPath::Graphs, &error),
                Err(Failure::Other(error)) => {
                    let suspect = self.suspect(key.paths, &error).ok_or_else(|| error.clone())?;
                    check.withdraw(suspect, &error);
                }
            }
        }
    }

    /// The fast path that is likeliest to have caused an error. None if doing without any of them cannot help.
    fn suspect(&self, paths: FastPaths, error: &TorchError) -> Option<FastPath> {
        if error.is_missing_algorithm() && paths.contains(FastPath::Fusion) {
            return Some(FastPath::Fusion);
        }
        if error.is_out_of_memory() || check_arithmetic(self.device.target.device).is_err() {
            return None;
        }
        // Graphs go before streams, which they need.
        [FastPath::Graphs, FastPath::Fusion, FastPath::Fp16, FastPath::Streams]
            .into_iter()
            .find(|&path| paths.contains(path))
    }

    fn note_overflow(&self, model: &HashedModel) {
        if self.device.note_overflow(model.hash) {
            tracing::error!("model {} overflows fp16, so fp32 replaces it", model.hash);
            spar_model::count_fallback();
        }
    }

    /// Evicts all that can be loaded again, and then halves the batch until it fits.
    fn evaluate_in_less_memory(
        &mut self,
        model: &HashedModel,
        batch: &Batch,
        outputs: &mut NetworkOutputs,
    ) -> Result<(), TorchError> {
        let shape = model.model.shape();
        let subject = self.device.self_check(shape).subject();
        let first_limit = self.device.batch_limit(shape);
        loop {
            self.evict();
            let limit = self.device.batch_limit(shape);
            match self.evaluate_or_degrade(model, batch, outputs) {
                Err(error) if error.is_out_of_memory() && self.device.halve_batch_limit(shape) => {
                    thread::sleep(MEMORY_PAUSE);
                }
                Ok(()) if limit < first_limit => {
                    tracing::warn!("{subject}: memory is short, so batches are split into parts of {limit}");
                    return Ok(());
                }
                outcome => return outcome,
            }
        }
    }
}

impl ModelRunner for Lane {
    fn evaluate(
        &mut self,
        model: &HashedModel,
        batch: &Batch,
        outputs: &mut NetworkOutputs,
    ) -> Result<(), BackendError> {
        if batch.is_empty() {
            outputs.clear();
            return Ok(());
        }
        let outcome = match self.evaluate_or_degrade(model, batch, outputs) {
            // Alone, it does not compete with the intermediate results of other threads, except for those that
            // their graphs hold.
            Err(error) if error.is_out_of_memory() => {
                exclusively(|| self.evaluate_in_less_memory(model, batch, outputs))
            }
            outcome => outcome,
        };
        outcome.map_err(|error| BackendError(error.explain(self.device.target)))
    }

    fn best_seconds_per_position(&self, shape: Shape) -> Option<f64> {
        self.device.best_seconds_per_position(shape)
    }
}
