//! The train state on libtorch: this process's replica, its batches, and on rank 0 the other ranks.

use anyhow::{Result, ensure};
use spar_config::{Config, Training};
use spar_device::{FastPaths, Target};
use spar_games::Rules;
use spar_model::{Checkpoint, Progress, Shape};
use spar_worker::{Stop, ThreadTime};

use crate::{
    data::{
        batches::{BatchId, BatchSampler},
        replay_window::ReplayWindow,
    },
    libtorch::{distributed::process_group::ProcessGroup, prefetch::Prefetcher, replica::Replica},
    loss::ByHead,
    step::train_state::{StateVectors, StepOutcome, TrainState, TrainingStep},
};

struct TorchTrainState<'a> {
    game: String,
    training: Training,
    target: Target,
    replica: Replica,
    batches: Prefetcher,
    group: Option<&'a ProcessGroup>,
    /// Whether the other ranks hold this state.
    is_synchronized: bool,
}

fn shard_size(training: &Training, group: Option<&ProcessGroup>) -> usize {
    training.batch_size.div_ceil(group.map_or(1, ProcessGroup::size))
}

pub(crate) fn restore<'a>(
    config: &Config,
    rules: &Rules,
    checkpoint: &Checkpoint,
    target: Target,
    group: Option<&'a ProcessGroup>,
) -> Result<Box<dyn TrainState + 'a>> {
    spar_torch::set_threads(1);
    Ok(Box::new(TorchTrainState {
        game: config.game.clone(),
        training: config.training.clone(),
        target,
        replica: Replica::new(checkpoint, &config.training, target, shard_size(&config.training, group))?,
        batches: Prefetcher::new(rules, BatchSampler::new(config), spar_torch::tch_device(target.device)),
        group,
        is_synchronized: false,
    }))
}

impl TorchTrainState<'_> {
    /// Sends the state to the other ranks, unless they have it.
    fn synchronize(&mut self) -> Result<()> {
        if let Some(group) = self.group
            && !self.is_synchronized
        {
            // They need no progress, since each step comes with its number and its rate.
            let state = self.vectors()?.into_checkpoint(&self.game, self.shape(), Progress::default())?;
            self.is_synchronized = group.load(&self.training, &state)?;
            ensure!(self.is_synchronized, "the network does not fit in another rank's memory");
        }
        Ok(())
    }
}

impl TrainState for TorchTrainState<'_> {
    fn shape(&self) -> Shape {
        self.replica.shape
    }

    fn fast_paths(&self) -> FastPaths {
        self.replica.paths
    }

    fn usable_threads(&self, offered: usize) -> usize {
        self.replica.gradients.usable_threads(self.training.batch_size, offered)
    }

    fn set_threads(&mut self, threads: usize) {
        self.replica.gradients.set_threads(threads);
    }

    fn take_helper_time(&mut self, own: ThreadTime) -> ThreadTime {
        self.replica.gradients.take_helper_time(own)
    }

    fn step(&mut self, window: &ReplayWindow, step: TrainingStep, halt: &Stop) -> Result<()> {
        self.synchronize()?;
        let replica = &mut self.replica;
        replica.gradients.interruption.watch(halt);
        self.batches.train_on(window, step.batch(), |batch| {
            let sum = match self.group {
                None => replica.contribution(batch, step.batch_size)?,
                Some(group) => group.all_reduce_contributions(step, batch, replica)?,
            };
            replica.gradients.interruption.check()?;
            Ok(replica.apply(&sum, step)?)
        })
    }

    fn ready_outcomes(&mut self) -> Result<Vec<StepOutcome>> {
        Ok(self.replica.ready_outcomes()?)
    }

    fn all_outcomes(&mut self) -> Result<Vec<StepOutcome>> {
        Ok(self.replica.all_outcomes()?)
    }

    fn validate(
        &mut self,
        window: &ReplayWindow,
        batches: &mut dyn Iterator<Item = BatchId>,
    ) -> Result<Vec<ByHead>> {
        // All are launched before any is waited for, so that the device works while the next is drawn.
        let mut downloads = Vec::new();
        for id in batches {
            downloads.push(self.replica.validate(self.batches.draw(window, id))?);
        }
        let mut losses = Vec::new();
        for download in downloads {
            let numbers = download.wait()?;
            losses.push(std::array::from_fn(|head| numbers[head]));
        }
        Ok(losses)
    }

    fn vectors(&self) -> Result<StateVectors<Vec<f32>>> {
        Ok(self.replica.vectors()?)
    }

    /// The smaller network is kept until the larger has been seen to fit on every rank. So no checkpoint is ever
    /// published that this hardware could not resume.
    fn try_to_grow(&mut self, grown: &Checkpoint) -> Result<bool> {
        // A rank recognises growth by the change of shape, so it must have had the smaller network.
        self.synchronize()?;
        self.replica.free_graphs();
        let shard_size = shard_size(&self.training, self.group);
        let Some(mut replica) = Replica::if_it_fits(grown, &self.training, self.target, shard_size)? else {
            return Ok(false);
        };
        if let Some(group) = self.group {
            self.is_synchronized = group.load(&self.training, grown)?;
            if !self.is_synchronized {
                return Ok(false);
            }
        }
        replica.gradients.set_threads(self.replica.gradients.threads());
        self.replica = replica;
        Ok(true)
    }

    fn resynchronize(&mut self) {
        self.is_synchronized = false;
    }
}
