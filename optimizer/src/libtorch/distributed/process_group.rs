//! The process group as rank 0 sees it: it sends commands, and takes part in the collectives.

use std::{thread, time::Duration};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use spar_config::Training;
use spar_model::Checkpoint;
use spar_torch::{Group, GroupError};
use spar_worker::Stop;
use tch::Tensor;

use crate::{
    data::staging::PreparedBatch,
    libtorch::{distributed::commands::Command, replica::Replica},
    step::train_state::TrainingStep,
};

/// The others hear from rank 0 this often, however long it waits for games or for the server.
const KEEP_ALIVE: Duration = Duration::from_millis(500);

pub(crate) struct ProcessGroup {
    /// The group until it fails, and from then on its first failure.
    group: Mutex<Result<Group, GroupError>>,
    size: usize,
    /// Set when the group fails.
    lost: Stop,
}

/// The group has failed. [`ProcessGroup::lead`] says why.
#[derive(Debug, thiserror::Error)]
#[error("a rank was lost")]
pub(in crate::libtorch) struct RankLost;

pub(crate) fn is_rank_lost(error: &anyhow::Error) -> bool {
    error.is::<RankLost>()
}

impl ProcessGroup {
    /// Calls `work` with a flag that is also set when a rank is lost, and then tells the others to leave. After a
    /// failure they are left to fail too, so that whatever launched them restarts them all.
    pub(super) fn lead(
        group: Group,
        stop: &Stop,
        work: impl FnOnce(&Self, &Stop) -> Result<()>,
    ) -> Result<()> {
        let this = Self { size: group.size(), group: Mutex::new(Ok(group)), lost: stop.child() };
        let done = Stop::default();
        let worked = thread::scope(|scope| {
            scope.spawn(|| this.keep_alive(&done));
            let _done = done.on_drop();
            work(&this, &this.lost)
        });
        let was_whole = this.group.lock().is_ok();
        if was_whole || worked.as_ref().is_err_and(|error| !is_rank_lost(error)) {
            worked?;
            // All is saved, so a rank that has gone by now does not matter.
            let _ = this.broadcast(&Command::Leave { has_finished: !stop.is_set() });
            if let Ok(group) = &mut *this.group.lock() {
                group.leave();
            }
            return Ok(());
        }
        // Ranks that are stopped together leave in any order.
        if stop.is_set() { Ok(()) } else { this.group.into_inner().map(drop).context("restart every rank") }
    }

    fn keep_alive(&self, done: &Stop) {
        while !done.sleep(KEEP_ALIVE) {
            if self.broadcast(&Command::Wait).is_err() {
                return;
            }
        }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Gives the other ranks a state to go on from, and returns whether it fits in the memory of them all.
    pub(in crate::libtorch) fn load(
        &self,
        training: &Training,
        checkpoint: &Checkpoint,
    ) -> Result<bool, RankLost> {
        let command = Command::Load(training.clone(), &checkpoint.to_bytes()).encode();
        self.with_group(|group| {
            group.send(&vec![command.as_slice(); self.size - 1])?;
            group.all(true)
        })
    }

    /// Shards the batch, and returns the sum of every rank's [`Replica::contribution`]. Rank 0 keeps its own
    /// shard in `batch`.
    pub(in crate::libtorch) fn all_reduce_contributions(
        &self,
        step: TrainingStep,
        batch: &mut PreparedBatch,
        replica: &mut Replica,
    ) -> Result<Tensor> {
        let edge = |rank: usize| step.batch_size * rank / self.size;
        let command = |rank| Command::Step(step, batch.samples.share(edge(rank)..edge(rank + 1))).encode();
        let commands: Vec<Vec<u8>> = (1..self.size).map(command).collect();
        batch.samples.set(batch.samples.share(0..edge(1)))?;
        batch.staged = batch.staged.take().map(|staged| staged.narrow(0, 0, edge(1) as i64));
        let sum = self.with_group(|group| {
            group.send(&commands.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
            match replica.contribution(batch, step.batch_size) {
                Ok(own) => group.all_reduce(own, &replica.stream).map(Ok),
                Err(error) => {
                    // The others are waiting in the all-reduce. NaN makes them skip the step.
                    let _ = group.all_reduce(replica.uniform_contribution(f64::NAN)?, &replica.stream)?;
                    Ok(Err(error))
                }
            }
        })?;
        Ok(sum?)
    }

    fn broadcast(&self, command: &Command<'_>) -> Result<(), RankLost> {
        let command = command.encode();
        self.with_group(|group| group.send(&vec![command.as_slice(); self.size - 1]))
    }

    fn with_group<T>(&self, work: impl FnOnce(&mut Group) -> Result<T, GroupError>) -> Result<T, RankLost> {
        let mut group = self.group.lock();
        work(group.as_mut().map_err(|_| RankLost)?).map_err(|error| {
            *group = Err(error);
            self.lost.set();
            RankLost
        })
    }
}
