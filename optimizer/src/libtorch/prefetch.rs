//! Supplies batches. For a GPU, the next one is drawn and staged on another thread while a step is launched.

use std::{panic, thread};

use spar_games::Rules;
use spar_torch::TorchError;
use tch::Device;

use crate::data::{
    batches::{BatchId, BatchSampler},
    replay_window::ReplayWindow,
    samples::Samples,
    staging::{self, PreparedBatch},
};

pub(super) struct Prefetcher {
    sampler: BatchSampler,
    device: Device,
    current: PreparedBatch,
    next: PreparedBatch,
    /// Which batch `next` holds, if it is ready.
    next_id: Option<BatchId>,
}

impl Prefetcher {
    pub fn new(rules: &Rules, sampler: BatchSampler, device: Device) -> Self {
        let empty = || Samples::new(rules).into();
        Self { sampler, device, current: empty(), next: empty(), next_id: None }
    }

    /// The batch with this id, whose set must not be empty.
    pub fn draw(&mut self, window: &ReplayWindow, id: BatchId) -> &mut PreparedBatch {
        if self.next_id == Some(id) {
            self.next_id = None;
            std::mem::swap(&mut self.current, &mut self.next);
        } else {
            self.sampler.fill(&mut self.current.samples, window, id);
            self.current.staged = None;
        }
        &mut self.current
    }

    /// Calls `train` with the batch of a step.
    ///
    /// On a GPU that batch comes from the window as it was a step earlier. On the CPU it is drawn now, so that it
    /// depends on nothing but the window and the step.
    pub fn train_on<T>(
        &mut self,
        window: &ReplayWindow,
        id: BatchId,
        train: impl FnOnce(&mut PreparedBatch) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        self.draw(window, id);
        if !self.device.is_cuda() {
            return train(&mut self.current);
        }
        let Self { sampler, device, current, next, next_id } = self;
        let following = BatchId { step: id.step + 1, ..id };
        let prepare_next = || {
            sampler.fill(&mut next.samples, window, following);
            next.staged = None;
            next.staged = Some(spar_torch::catching(|| Ok(staging::stage(&next.samples, *device)))?);
            *next_id = Some(following);
            Ok::<_, TorchError>(())
        };
        thread::scope(|scope| {
            let prefetch = thread::Builder::new().name("batches".into()).spawn_scoped(scope, prepare_next)?;
            let trained = train(current);
            // If it has failed, the next step draws its own batch and meets the error itself.
            let _ = prefetch.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
            trained
        })
    }
}
