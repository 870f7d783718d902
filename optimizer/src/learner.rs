//! Training without any IO: steps within the reuse limit, validation, and checkpoints that restore exactly.

use anyhow::{Context, Result, ensure};
use spar_games::Rules;
use spar_model::{Checkpoint, Model, Progress, Shape};
use spar_protocol::{
    Config,
    api::{Allowance, TrainingReport},
};
use tch::{Device, Tensor};

use crate::{
    loss::{Loss, MeanLosses},
    replay_window::{ReplayWindow, Set},
    samples::Samples,
    schedule,
    update_rule::UpdateRule,
};

/// One bad batch is dropped. This many in a row mean that the weights are beyond saving.
const MAX_SKIPS_IN_A_ROW: u64 = 20;
const ADVICE: &str = "the last checkpoint is intact, so lower training.learning_rate and resume";

/// What has happened since the last checkpoint.
#[derive(Default)]
struct Stretch {
    losses: MeanLosses,
    gradient_norms: f64,
    steps: u64,
    skipped: u64,
}

pub(crate) struct Learner<'a> {
    config: &'a Config,
    allowance: Allowance,
    shape: Shape,
    /// `[weight_count]`
    weights: Tensor,
    update_rule: UpdateRule,
    loss: Loss,
    samples: Samples,
    progress: Progress,
    stretch: Stretch,
    skips_in_a_row: u64,
}

impl<'a> Learner<'a> {
    pub fn restore(
        config: &'a Config,
        rules: &Rules,
        allowance: Allowance,
        checkpoint: &Checkpoint,
        device: Device,
    ) -> Result<Self> {
        let shape = config.shape(rules.geometry);
        checkpoint.model().expect_shape(rules.name, shape).context("cannot use the checkpoint")?;
        Ok(Self {
            config,
            allowance,
            shape,
            weights: Tensor::from_slice(checkpoint.model().weights()).to(device).set_requires_grad(true),
            update_rule: UpdateRule::restore(checkpoint, config.training.weight_decay, device),
            loss: Loss::new(shape, &config.training, device),
            samples: Samples::new(rules),
            progress: checkpoint.progress(),
            stretch: Stretch::default(),
            skips_in_a_row: 0,
        })
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// Samples that the reuse limit still allows.
    fn credit(&self, window: &ReplayWindow) -> u64 {
        let allowed = self.allowance.at(window.end());
        allowed.saturating_sub(self.progress.samples + self.progress.forfeited)
    }

    /// Credit for games that have left the window would be spent on the few that are in it, and overfit them.
    fn usable_credit(&self, window: &ReplayWindow) -> u64 {
        ((self.config.replay.reuse * window.len() as f64) as u64).max(self.config.training.batch_size as u64)
    }

    /// Whether it lags so far behind self-play that games are about to leave the window untrained.
    pub fn is_swamped(&self, window: &ReplayWindow) -> bool {
        self.credit(window) > self.usable_credit(window) / 4 * 3
    }

    /// How many steps it could take before it has to wait for games.
    pub fn steps_allowed(&self, window: &ReplayWindow) -> u64 {
        if window.has(Set::Training) {
            self.credit(window) / self.config.training.batch_size as u64
        } else {
            0
        }
    }

    /// Takes one allowed step, with `done` of the run passed. The batch depends only on the window and the step.
    pub fn step(&mut self, window: &ReplayWindow, done: f64) -> Result<()> {
        let training = &self.config.training;
        self.progress.forfeited += self.credit(window).saturating_sub(self.usable_credit(window));

        self.draw(window, Set::Training, 0);
        let losses = self.loss.of(&self.weights, &self.samples);
        let gradient =
            Tensor::f_run_backward(&[losses.dot(&self.loss.head_weights)], &[&self.weights], false, false)?
                .remove(0);
        let norm = gradient.norm().double_value(&[]);

        self.progress.rate_share = schedule::rate_share(self.config, self.progress, done);
        self.progress.step += 1;
        self.progress.samples += training.batch_size as u64;
        if !norm.is_finite() {
            self.stretch.skipped += 1;
            self.skips_in_a_row += 1;
            ensure!(
                self.skips_in_a_row < MAX_SKIPS_IN_A_ROW,
                "training has diverged: gradients are not finite; {ADVICE}"
            );
            return Ok(());
        }
        let clipped = gradient * (training.max_gradient_norm / norm).min(1.0);
        self.update_rule.step(
            &mut self.weights,
            &clipped,
            training.learning_rate * self.progress.rate_share,
            self.progress.step,
        );
        self.stretch.losses.add(&losses);
        self.stretch.gradient_norms += norm;
        self.stretch.steps += 1;
        self.skips_in_a_row = 0;
        Ok(())
    }

    fn draw(&mut self, window: &ReplayWindow, set: Set, index: u64) {
        let mut rng = spar_search::seeded(&[self.config.seed, self.progress.step, set as u64, index, 0]);
        self.samples.draw(window, set, self.config.training.batch_size, &mut rng);
    }

    fn measure(&mut self, window: &ReplayWindow, set: Set, batches: u64) -> MeanLosses {
        let (_no_grad, mut losses) = (tch::no_grad_guard(), MeanLosses::default());
        for index in (0..batches).filter(|_| window.has(set)) {
            self.draw(window, set, index);
            losses.add(&self.loss.of(&self.weights, &self.samples));
        }
        losses
    }

    /// The state to go on from, and the figures since the last one. Fails if weights or outputs are not finite.
    pub fn checkpoint(
        &mut self,
        window: &ReplayWindow,
        validation_batches: u64,
    ) -> Result<(Checkpoint, TrainingReport)> {
        let validation = self.measure(window, Set::Validation, validation_batches);
        // Finite weights can still be large enough to overflow, and self-play must never be given those.
        let outputs =
            if window.has(Set::Validation) { validation } else { self.measure(window, Set::Training, 1) };
        ensure!(outputs.is_finite(), "training has diverged: the network's outputs are not finite; {ADVICE}");
        let (weights, slots) = (Vec::try_from(self.weights.detach())?, self.update_rule.slots()?);
        let checkpoint = Model::new(&self.config.game, self.shape, weights)
            .and_then(|model| Checkpoint::new(model, self.progress, slots))
            .with_context(|| format!("training has diverged; {ADVICE}"))?;

        let stretch = std::mem::take(&mut self.stretch);
        let report = TrainingReport {
            training: stretch.losses.mean(),
            validation: validation.mean(),
            learning_rate: self.config.training.learning_rate * self.progress.rate_share,
            gradient_norm: stretch.gradient_norms / stretch.steps.max(1) as f64,
            skipped_batches: stretch.skipped,
            window: window.len(),
        };
        Ok((checkpoint, report))
    }
}

#[cfg(test)]
mod tests {
    use spar_games::Reversi6;
    use spar_protocol::config::{Network, TrainingPrecision};

    use super::*;
    use crate::replay_window::tests::{filled, stored_games};

    fn config() -> Config {
        let network = Network { blocks: 1, channels: 16, value_units: 8 };
        let mut config = Config { game: "reversi6".into(), network, ..Config::default() };
        (config.training.batch_size, config.training.warmup_steps) = (32, 5);
        config
    }

    fn untrained(config: &Config) -> Checkpoint {
        Checkpoint::starting_from(Model::untrained(
            "reversi6",
            config.shape(Rules::of::<Reversi6>().geometry),
            0,
        ))
    }

    fn learner<'a>(config: &'a Config, from: &Checkpoint) -> Learner<'a> {
        spar_torch::set_threads(1);
        Learner::restore(
            config,
            &Rules::of::<Reversi6>(),
            Allowance::flat(config.replay.reuse),
            from,
            Device::Cpu,
        )
        .unwrap()
    }

    /// Trains through the checkpoint's file, as after a restart, until step `until` of 30 or the reuse limit.
    fn train(config: &Config, from: &Checkpoint, window: &ReplayWindow, until: u64) -> Checkpoint {
        let mut learner = learner(config, &Checkpoint::from_bytes(&from.to_bytes()).unwrap());
        while learner.progress.step < until && learner.steps_allowed(window) > 0 {
            learner.step(window, learner.progress.step as f64 / 30.0).unwrap();
        }
        learner.checkpoint(window, 1).unwrap().0
    }

    #[test]
    fn resumed_training_equals_uninterrupted_training() {
        for precision in [TrainingPrecision::Fp32, TrainingPrecision::Auto] {
            let mut config = config();
            config.training.precision = precision;
            let (start, window) = (untrained(&config), filled(&config.replay, &stored_games(50), 0));
            let resumed = [1, 3, 17, 30]
                .iter()
                .fold(start.clone(), |from, &until| train(&config, &from, &window, until));
            assert_eq!(resumed.to_bytes(), train(&config, &start, &window, 30).to_bytes());
            assert_ne!(resumed.model(), start.model());
        }
    }

    #[test]
    fn without_new_games_it_waits_even_after_a_restart() {
        let config = config();
        let window = filled(&config.replay, &stored_games(10), 0);
        let first = train(&config, &untrained(&config), &window, u64::MAX);
        assert_eq!(first.progress().samples, 3 * window.end() / 32 * 32);
        assert_eq!(train(&config, &first, &window, u64::MAX), first);
    }

    #[test]
    fn a_backlog_is_not_spent_on_a_small_window() {
        let mut config = config();
        (config.replay.min_positions, config.replay.max_positions) = (320, 320);
        let window = filled(&config.replay, &stored_games(100), 0);
        assert_eq!(train(&config, &untrained(&config), &window, u64::MAX).progress().samples, 960);
    }

    #[test]
    fn a_diverged_network_is_never_checkpointed() {
        let config = config();
        let (shape, window) =
            (untrained(&config).model().shape(), filled(&config.replay, &stored_games(50), 0));
        let huge = Model::new("reversi6", shape, vec![1e20; shape.weight_count()]).unwrap();
        let mut learner = learner(&config, &Checkpoint::starting_from(huge.clone()));
        let failure = (0..MAX_SKIPS_IN_A_ROW).find_map(|_| learner.step(&window, 0.0).err()).unwrap();
        assert!(failure.to_string().contains("diverged"));
        assert_eq!(Vec::<f32>::try_from(learner.weights.detach()).unwrap(), huge.weights());
        assert!(learner.checkpoint(&window, 1).unwrap_err().to_string().contains("diverged"));
    }
}
