//! A rank other than 0, which executes rank 0's commands.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use spar_config::Training;
use spar_device::Target;
use spar_model::Checkpoint;
use spar_torch::Group;
use spar_worker::{Stop, health};

use crate::{
    data::{
        samples::{Samples, Share},
        staging::PreparedBatch,
    },
    libtorch::{distributed::commands::Command, replica::Replica},
    step::train_state::TrainingStep,
};

/// Ranks that are stopped within this time of one another were stopped together.
const GRACE: Duration = Duration::from_secs(3);

struct Loaded {
    replica: Replica,
    /// The settings that the replica was made with.
    training: Training,
    batch: PreparedBatch,
}

struct Follower {
    /// Declared first, so that its tensors are freed before the group is closed.
    loaded: Option<Loaded>,
    group: Group,
    target: Target,
    threads: usize,
}

pub(super) fn follow(group: Group, target: Target, threads: usize, stop: &Stop) -> Result<()> {
    spar_torch::set_threads(1);
    let mut follower = Follower { loaded: None, group, target, threads };
    let mut stopped_at = None;
    loop {
        if stop.is_set() && stopped_at.get_or_insert_with(Instant::now).elapsed() >= GRACE {
            return Ok(());
        }
        match follower.execute_next(stop) {
            Ok(ControlFlow::Continue(())) => health::note_contact(),
            Err(error) if !stop.is_set() => return Err(error.context("restart every rank")),
            Ok(ControlFlow::Break(())) | Err(_) => return Ok(()),
        }
    }
}

impl Follower {
    fn execute_next(&mut self, stop: &Stop) -> Result<ControlFlow<()>> {
        match Command::decode(&self.group.receive()?)? {
            Command::Wait => {}
            Command::Load(training, checkpoint) => {
                self.load(&training, &Checkpoint::from_bytes(checkpoint)?)?
            }
            Command::Step(step, shard) => self.step(step, shard)?,
            Command::Leave { has_finished } => {
                self.group.leave();
                ensure!(has_finished || stop.sleep(GRACE), "rank 0 was stopped");
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Takes rank 0's state, and votes on whether it fits in memory.
    fn load(&mut self, training: &Training, checkpoint: &Checkpoint) -> Result<()> {
        match &mut self.loaded {
            // This happens at every checkpoint, and a new replica would have to capture its graphs again.
            Some(loaded)
                if loaded.replica.shape == checkpoint.model().shape() && loaded.training == *training =>
            {
                loaded.replica.load(checkpoint)?
            }
            _ => self.replace_replica(training, checkpoint)?,
        }
        self.group.all(self.loaded.is_some())?;
        Ok(())
    }

    /// Leaves no replica if a network that has grown does not fit in memory.
    fn replace_replica(&mut self, training: &Training, checkpoint: &Checkpoint) -> Result<()> {
        let shape = checkpoint.model().shape();
        let has_grown = self.loaded.as_ref().is_some_and(|loaded| loaded.replica.shape != shape);
        // The old replica's memory is needed for the new one.
        self.loaded = None;
        let shard_size = training.batch_size.div_ceil(self.group.size());
        let replica = if has_grown {
            Replica::if_it_fits(checkpoint, training, self.target, shard_size)?
        } else {
            Some(Replica::new(checkpoint, training, self.target, shard_size)?)
        };
        if let Some(mut replica) = replica {
            replica.gradients.set_threads(self.threads);
            let batch = Samples::received(shape.geometry).into();
            self.loaded = Some(Loaded { replica, training: training.clone(), batch });
        }
        Ok(())
    }

    fn step(&mut self, step: TrainingStep, shard: Share) -> Result<()> {
        let Loaded { replica, batch, .. } =
            self.loaded.as_mut().context("rank 0 sent a step before any weights")?;
        batch.samples.set(shard)?;
        let own = replica.contribution(batch, step.batch_size)?;
        let sum = self.group.all_reduce(own, &replica.stream)?;
        replica.apply(&sum, step)?;
        // Only rank 0 reports them.
        replica.ready_outcomes()?;
        Ok(())
    }
}
