//! The train state on the user's torch, in the Python package. It trains a user's module anywhere, and a built-in
//! network on a GPU.

use std::mem;

use anyhow::Result;
use spar_config::{Config, Training, TrainingPrecision};
use spar_device::{FastPaths, Target};
use spar_games::Rules;
use spar_interpreter::{HeadRule, ParameterUpdate, TorchSamples, TorchTrainer, TrainingPlan};
use spar_model::{Checkpoint, Head, HeadLoss, Shape};
use spar_worker::{Stop, ThreadTime};

use crate::{
    data::{
        batches::{BatchId, BatchSampler},
        replay_window::ReplayWindow,
        samples::Samples,
    },
    loss::{self, ByHead},
    step::{
        train_state::{StateVectors, StepOutcome, TrainState, TrainingStep},
        update_rule::{self, Algorithm, ParameterRule, UpdateRule},
    },
};

/// All that depends on the network's shape, and is replaced when it grows.
struct Network {
    shape: Shape,
    rule: UpdateRule,
    trainer: Box<dyn TorchTrainer>,
}

impl Network {
    fn restore(checkpoint: &Checkpoint, training: &Training, gpu: Option<usize>) -> Result<Self> {
        let shape = checkpoint.model().shape();
        spar_interpreter::expect_runnable(shape)?;
        let rule = UpdateRule::new(shape, training);
        let plan = plan(shape, &rule, training, gpu);
        let StateVectors { weights, ema, first_moment, second_moment } = StateVectors::of(checkpoint);
        let python = spar_interpreter::require("training with torch")?;
        let trainer = python.trainer(shape, &plan, [&weights, &ema, &first_moment, &second_moment])?;
        Ok(Self { shape, rule, trainer })
    }
}

fn plan(shape: Shape, rule: &UpdateRule, training: &Training, gpu: Option<usize>) -> TrainingPlan {
    let weights = loss::head_weights(training);
    let head_rule = |head: Head| HeadRule {
        name: head.name(),
        loss: match head.loss(shape.geometry) {
            HeadLoss::SoftmaxCrossEntropy => "softmax",
            HeadLoss::TanhCrossEntropy => "tanh",
            HeadLoss::WdlCrossEntropy => "wdl",
        },
        weight: weights[head],
        is_computed: if shape.is_module() {
            head.is_used_in_play()
        } else {
            shape.computes(head, weights[head] > 0.0)
        },
    };
    let update = |parameter: &ParameterRule| ParameterUpdate {
        start: parameter.range.start,
        end: parameter.range.end,
        muon: match parameter.algorithm {
            Algorithm::Muon(size) => Some((size.rows, size.muon_scale())),
            Algorithm::AdamW => None,
        },
        weight_decay: parameter.weight_decay,
        is_frozen: parameter.is_frozen,
    };
    TrainingPlan {
        gpu,
        is_bf16: training.precision == TrainingPrecision::Bf16,
        heads: Head::ALL.map(head_rule),
        parameters: rule.parameters.iter().map(update).collect(),
        max_gradient_norm: rule.max_gradient_norm,
        betas: [update_rule::BETA1, update_rule::BETA2],
        epsilon: update_rule::EPSILON,
        newton_schulz: update_rule::NEWTON_SCHULZ,
        newton_schulz_steps: update_rule::NEWTON_SCHULZ_STEPS,
        norm_floor: update_rule::NORM_FLOOR,
    }
}

fn for_torch(samples: &Samples) -> TorchSamples<'_> {
    TorchSamples { positions: &samples.positions, targets: &samples.targets }
}

pub(crate) struct PythonTrainState {
    network: Network,
    training: Training,
    gpu: Option<usize>,
    sampler: BatchSampler,
    samples: Samples,
    threads: usize,
    outcomes: Vec<StepOutcome>,
}

impl PythonTrainState {
    pub fn restore(config: &Config, rules: &Rules, checkpoint: &Checkpoint, target: Target) -> Result<Self> {
        let gpu = target.device.gpu();
        Ok(Self {
            network: Network::restore(checkpoint, &config.training, gpu)?,
            training: config.training.clone(),
            gpu,
            sampler: BatchSampler::new(config),
            samples: Samples::new(rules),
            threads: 1,
            outcomes: Vec::new(),
        })
    }
}

impl TrainState for PythonTrainState {
    fn shape(&self) -> Shape {
        self.network.shape
    }

    fn fast_paths(&self) -> FastPaths {
        FastPaths::NONE
    }

    fn usable_threads(&self, offered: usize) -> usize {
        if self.gpu.is_some() { 1 } else { offered }
    }

    fn set_threads(&mut self, threads: usize) {
        self.threads = threads.max(1);
    }

    /// torch's threads cannot be timed from here. They spin between operations, so each takes about as long as the caller.
    fn take_helper_time(&mut self, own: ThreadTime) -> ThreadTime {
        own * (self.threads as u32 - 1)
    }

    fn step(&mut self, window: &ReplayWindow, step: TrainingStep, _halt: &Stop) -> Result<()> {
        self.sampler.fill(&mut self.samples, window, step.batch());
        let Network { rule, trainer, .. } = &mut self.network;
        trainer.set_threads(self.threads);
        let ema_share = rule.ema_horizon(step.number).recip();
        let (gradient_norm, losses) =
            trainer.step(for_torch(&self.samples), step.number, step.rate, ema_share)?;
        self.outcomes.push(StepOutcome { gradient_norm, losses });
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
        let mut losses = Vec::new();
        for id in batches {
            self.sampler.fill(&mut self.samples, window, id);
            losses.push(self.network.trainer.validate(for_torch(&self.samples))?);
        }
        Ok(losses)
    }

    fn vectors(&self) -> Result<StateVectors<Vec<f32>>> {
        let [weights, ema, first_moment, second_moment] = self.network.trainer.vectors()?;
        Ok(StateVectors { weights, ema, first_moment, second_moment })
    }

    fn try_to_grow(&mut self, grown: &Checkpoint) -> Result<bool> {
        self.network = Network::restore(grown, &self.training, self.gpu)?;
        Ok(true)
    }
}
