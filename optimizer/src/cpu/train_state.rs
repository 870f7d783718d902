//! The train state in plain vectors.

use std::{mem, num::NonZero};

use anyhow::Result;
use spar_config::{Config, Training};
use spar_device::FastPaths;
use spar_games::Rules;
use spar_model::{Checkpoint, Shape};
use spar_worker::{Stop, ThreadTime};

use crate::{
    cpu::{gradient::CpuGradient, update::CpuUpdate},
    data::{
        batches::{BatchId, BatchSampler},
        replay_window::ReplayWindow,
        samples::Samples,
    },
    loss::ByHead,
    step::{
        interruption::Interruption,
        train_state::{StateVectors, StepOutcome, TrainState, TrainingStep},
    },
};

/// All that depends on the network's shape, and is replaced when it grows.
struct Network {
    shape: Shape,
    vectors: StateVectors<Vec<f32>>,
    gradient: CpuGradient,
    update: CpuUpdate,
}

impl Network {
    fn restore(checkpoint: &Checkpoint, training: &Training) -> Self {
        let shape = checkpoint.model().shape();
        Self {
            shape,
            vectors: StateVectors::of(checkpoint),
            gradient: CpuGradient::fastest(shape, training),
            update: CpuUpdate::new(shape, training),
        }
    }
}

pub(crate) struct CpuTrainState {
    network: Network,
    training: Training,
    sampler: BatchSampler,
    samples: Samples,
    threads: NonZero<usize>,
    interruption: Interruption,
    outcomes: Vec<StepOutcome>,
}

impl CpuTrainState {
    pub fn restore(config: &Config, rules: &Rules, checkpoint: &Checkpoint) -> Self {
        Self {
            network: Network::restore(checkpoint, &config.training),
            training: config.training.clone(),
            sampler: BatchSampler::new(config),
            samples: Samples::new(rules),
            threads: NonZero::<usize>::MIN,
            interruption: Interruption::default(),
            outcomes: Vec::new(),
        }
    }
}

impl TrainState for CpuTrainState {
    fn shape(&self) -> Shape {
        self.network.shape
    }

    fn fast_paths(&self) -> FastPaths {
        FastPaths::NONE
    }

    fn usable_threads(&self, offered: usize) -> usize {
        self.network.gradient.usable_threads(self.sampler.batch_size, offered)
    }

    fn set_threads(&mut self, threads: usize) {
        self.threads = NonZero::new(threads).unwrap_or(NonZero::<usize>::MIN);
    }

    fn take_helper_time(&mut self, _own: ThreadTime) -> ThreadTime {
        self.network.gradient.take_helper_time()
    }

    fn step(&mut self, window: &ReplayWindow, step: TrainingStep, halt: &Stop) -> Result<()> {
        self.interruption.watch(halt);
        self.sampler.fill(&mut self.samples, window, step.batch());
        let Network { vectors, gradient, update, .. } = &mut self.network;
        let (gradient, losses) =
            gradient.gradient_and_losses(&vectors.weights, &self.samples, self.threads, &self.interruption);
        self.interruption.check()?;
        let gradient_norm = update.apply(vectors, gradient, step);
        self.outcomes.push(StepOutcome { gradient_norm: gradient_norm.into(), losses });
        Ok(())
    }

    fn ready_outcomes(&mut self) -> Result<Vec<StepOutcome>> {
        self.all_outcomes()
    }

    fn all_outcomes(&mut self) -> Result<Vec<StepOutcome>> {
        Ok(mem::take(&mut self.outcomes))
    }

    fn validate(
        &mut self,
        window: &ReplayWindow,
        batches: &mut dyn Iterator<Item = BatchId>,
    ) -> Result<Vec<ByHead>> {
        let Network { vectors, gradient, .. } = &mut self.network;
        let mut losses = Vec::new();
        for id in batches {
            self.sampler.fill(&mut self.samples, window, id);
            losses.push(gradient.losses(&vectors.ema, &self.samples, self.threads, &self.interruption));
        }
        Ok(losses)
    }

    fn vectors(&self) -> Result<StateVectors<Vec<f32>>> {
        Ok(self.network.vectors.clone())
    }

    /// The host's memory is checked beforehand, by the server's limit on the number of weights.
    fn try_to_grow(&mut self, grown: &Checkpoint) -> Result<bool> {
        self.network = Network::restore(grown, &self.training);
        Ok(true)
    }
}
