//! Training without any IO: steps within the reuse limit, validation, and checkpoints that restore exactly.

use anyhow::{Context, Result, ensure};
use spar_games::Rules;
use spar_model::{Checkpoint, Progress, Shape};
use spar_protocol::{
    Config, Stop,
    api::{Allowance, TrainingReport},
    config::Part,
};
use spar_torch::{FastPaths, Target, TorchError};

use crate::{
    batches::{BatchId, Batches},
    divergence::Diverged,
    loss::MeanLosses,
    replay_window::{ReplayWindow, Set},
    schedule,
    team::Team,
    trainee::{self, LATEST, Step, StepOutcome, Trainee},
};

/// One bad batch may be bad luck. This many in a row mean that the weights are beyond saving.
const MAX_BAD_STEPS_IN_A_ROW: u64 = 20;
/// Later in a bounded run, a larger network would have no time to make up for being slower.
const LAST_GROWTH: f64 = 0.5;

/// What has happened since the last checkpoint.
#[derive(Default)]
struct Stretch {
    losses: MeanLosses,
    gradient_norms: f64,
    steps: u64,
    skipped: u64,
}

pub(crate) struct Learner {
    config: Config,
    allowance: Allowance,
    target: Target,
    trainee: Trainee,
    batches: Batches,
    progress: Progress,
    stretch: Stretch,
    /// Steps whose gradient was not finite, or whose losses had diverged.
    bad_steps_in_a_row: u64,
    unreported_skips: u64,
    /// False once a larger network has not fitted in memory. It is tried again after a restart.
    has_room_to_grow: bool,
    /// The largest network that every process of the run has memory for, if that is a limit.
    pub max_weights: Option<u64>,
    /// `training.learning_rate`, or less after a divergence.
    pub peak_rate: f64,
    /// Gives up a slow step.
    pub halt: Stop,
    /// The other ranks are given the state afresh after each checkpoint, so that rounding on unlike hardware cannot
    /// add up.
    team_has_state: bool,
}

impl Learner {
    pub fn restore(
        config: &Config,
        rules: &Rules,
        allowance: Allowance,
        checkpoint: &Checkpoint,
        target: Target,
    ) -> Result<Self> {
        let largest = config.shape_bound(rules.geometry);
        checkpoint.model().expect_within(rules.name, largest).context("cannot use the checkpoint")?;
        // Bare weights will do where the learning rate warms up from zero, since the moments fill meanwhile.
        for slot in trainee::slot_names().filter(|_| checkpoint.progress().rate_share > 0.0) {
            ensure!(checkpoint.slot(slot).is_some(), "cannot use the checkpoint: it has no {slot}");
        }
        spar_torch::set_threads(1);
        Ok(Self {
            config: config.clone(),
            allowance,
            target,
            trainee: Trainee::new(checkpoint, &config.training, target)?,
            batches: Batches::new(rules, config.seed, config.training.batch_size, target.device),
            progress: checkpoint.progress(),
            stretch: Stretch::default(),
            bad_steps_in_a_row: 0,
            unreported_skips: 0,
            has_room_to_grow: true,
            max_weights: None,
            peak_rate: config.training.learning_rate,
            halt: Stop::default(),
            team_has_state: false,
        })
    }

    pub fn usable_threads(&self, offered: usize) -> usize {
        self.trainee.gradients.usable_threads(self.config.training.batch_size, offered)
    }

    pub fn set_threads(&mut self, threads: usize) {
        self.trainee.gradients.set_threads(threads);
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    pub fn fast_paths(&self) -> FastPaths {
        self.trainee.paths
    }

    /// How many batches have been dropped for gradients that were not finite, since the last call.
    pub fn take_skips(&mut self) -> u64 {
        std::mem::take(&mut self.unreported_skips)
    }

    fn spent_credit(&self) -> u64 {
        self.progress.samples + self.progress.forfeited
    }

    /// Samples that the reuse limit still allows.
    fn credit(&self, window: &ReplayWindow) -> u64 {
        self.allowance.at(window.end()).saturating_sub(self.spent_credit())
    }

    /// Credit for games that have left the window would be spent on the few that are in it, and overfit them.
    fn usable_credit(&self, window: &ReplayWindow) -> u64 {
        ((self.config.replay.reuse * window.len() as f64) as u64).max(self.config.training.batch_size as u64)
    }

    /// Whether it lags so far behind self-play that games are about to leave the window untrained.
    pub fn is_swamped(&self, window: &ReplayWindow) -> bool {
        self.credit(window) > self.usable_credit(window) / 4 * 3
    }

    /// The allowance at which self-play should pause, so that training lags by about `backlog_steps` at most.
    /// None while there is nothing to train on.
    pub fn pause_threshold(&self, window: &ReplayWindow, backlog_steps: u64) -> Option<u64> {
        let batch_size = self.config.training.batch_size as u64;
        // Games arrive in bursts, and credit beyond the usable would be lost.
        let backlog = backlog_steps.saturating_mul(batch_size).min(self.usable_credit(window) / 2);
        // With less than a batch, each role would wait for the other.
        window.has(Set::Training).then(|| self.spent_credit() + backlog.max(2 * batch_size))
    }

    /// How many steps it could take before it has to wait for games.
    pub fn steps_allowed(&self, window: &ReplayWindow) -> u64 {
        if window.has(Set::Training) {
            self.credit(window) / self.config.training.batch_size as u64
        } else {
            0
        }
    }

    /// Takes one allowed step, with `done` of the run passed. A team shares its batch out. If a rank is lost, the step
    /// is not taken.
    pub fn step(&mut self, window: &ReplayWindow, done: f64, team: Option<&Team>) -> Result<()> {
        self.progress.forfeited += self.credit(window).saturating_sub(self.usable_credit(window));
        let rate_share = schedule::rate_share(&self.config, self.progress, done);
        let step = Step {
            number: self.progress.step + 1,
            rate: self.peak_rate * rate_share,
            batch_size: self.config.training.batch_size,
        };
        if let Some(larger) = self.due_shape(done) {
            // A rank knows growth by the change of shape, so it must have had the smaller network.
            self.share_state(team)?;
            self.try_to_grow(larger, team)?;
        }
        self.share_state(team)?;
        let trainee = &mut self.trainee;
        trainee.gradients.interruption.watch(&self.halt);
        self.batches.train_on(window, self.progress.step, |batch| {
            let sum = match team {
                None => trainee.contribution(batch, step.batch_size)?,
                Some(team) => team.sum(step, batch, trainee)?,
            };
            trainee.gradients.interruption.check()?;
            Ok(trainee.apply(&sum, step)?)
        })?;
        let samples = self.progress.samples + step.batch_size as u64;
        self.progress = Progress { step: step.number, samples, rate_share, ..self.progress };
        let outcomes = self.trainee.earlier_outcomes()?;
        self.record(outcomes)
    }

    fn share_state(&mut self, team: Option<&Team>) -> Result<()> {
        if let Some(team) = team.filter(|_| !self.team_has_state) {
            self.team_has_state = team.load(&self.config.training, &self.state()?)?;
            ensure!(self.team_has_state, "the network does not fit in another rank's memory");
        }
        Ok(())
    }

    fn record(&mut self, outcomes: Vec<StepOutcome>) -> Result<()> {
        for StepOutcome { gradient_norm, losses } in outcomes {
            if gradient_norm.is_finite() {
                self.stretch.losses.add(losses);
                self.stretch.gradient_norms += gradient_norm;
                self.stretch.steps += 1;
                let have_diverged = MeanLosses::of(losses).have_diverged();
                self.bad_steps_in_a_row = if have_diverged { self.bad_steps_in_a_row + 1 } else { 0 };
                ensure!(self.bad_steps_in_a_row < MAX_BAD_STEPS_IN_A_ROW, Diverged::Losses);
            } else {
                self.stretch.skipped += 1;
                self.unreported_skips += 1;
                self.bad_steps_in_a_row += 1;
                ensure!(self.bad_steps_in_a_row < MAX_BAD_STEPS_IN_A_ROW, Diverged::Gradients);
            }
        }
        Ok(())
    }

    fn finish_steps(&mut self) -> Result<()> {
        let outcomes = self.trainee.all_outcomes()?;
        self.record(outcomes)
    }

    /// The size to grow to now, if any.
    fn due_shape(&self, done: f64) -> Option<Shape> {
        // New blocks start with no effect, and in a frozen tower would stay so.
        let is_frozen = self.config.training.frozen.contains(&Part::Tower);
        let may_grow = self.has_room_to_grow && done < LAST_GROWTH && !is_frozen;
        let fits = |shape: &Shape| self.max_weights.is_none_or(|most| shape.weight_count() as u64 <= most);
        self.config
            .next_shape(self.trainee.shape, self.progress.samples)
            .filter(|next| may_grow && fits(next))
    }

    /// The smaller network is kept until the larger has been seen to fit on every rank. So no checkpoint is ever
    /// published that this hardware could not resume.
    fn try_to_grow(&mut self, larger: Shape, team: Option<&Team>) -> Result<()> {
        self.finish_steps()?;
        let grown = self.state()?.grown(larger, self.config.seed ^ self.progress.step, &[LATEST])?;
        let share_size = self.config.training.batch_size.div_ceil(team.map_or(1, Team::size));
        let mut trainee = Trainee::if_it_fits(&grown, &self.config.training, self.target, share_size)?;
        if let Some(team) = team.filter(|_| trainee.is_some()) {
            self.team_has_state = team.load(&self.config.training, &grown)?;
            trainee = trainee.filter(|_| self.team_has_state);
        }
        let size = format!("{}x{}", larger.blocks, larger.channels);
        let Some(mut trainee) = trainee else {
            tracing::warn!("the network does not grow to {size}, which would not fit in the GPU's memory");
            self.has_room_to_grow = false;
            return Ok(());
        };
        tracing::info!("the network grows to {size} at step {}", self.progress.step);
        trainee.gradients.set_threads(self.trainee.gradients.threads());
        self.trainee = trainee;
        Ok(())
    }

    fn state(&self) -> Result<Checkpoint> {
        // A device that fails is no reason to lower the learning rate.
        let explain = |error: anyhow::Error| {
            if error.is::<TorchError>() { error } else { error.context(Diverged::Weights) }
        };
        self.trainee.checkpoint(&self.config.game, self.progress).map_err(explain)
    }

    fn measure(&mut self, window: &ReplayWindow, set: Set, batches: u64) -> Result<MeanLosses> {
        // All are launched before any is waited for, so that the device works while the next is drawn.
        let mut downloads = Vec::new();
        for index in (0..batches).filter(|_| window.has(set)) {
            let batch = self.batches.draw(window, BatchId { step: self.progress.step, set, index });
            downloads.push(self.trainee.validate(batch)?);
        }
        let mut mean = MeanLosses::default();
        for download in downloads {
            let losses = download.wait()?;
            mean.add(std::array::from_fn(|head| losses[head]));
        }
        Ok(mean)
    }

    /// The state to go on from, and the figures since the last one. Fails if training has diverged.
    pub fn checkpoint(
        &mut self,
        window: &ReplayWindow,
        validation_batches: u64,
    ) -> Result<(Checkpoint, TrainingReport)> {
        let validation = self.measure(window, Set::Validation, validation_batches)?;
        self.finish_steps()?;
        // Finite weights can still be large enough to overflow, and self-play must never be given those.
        let outputs =
            if window.has(Set::Validation) { validation } else { self.measure(window, Set::Training, 1)? };
        ensure!(!outputs.have_diverged() && !self.stretch.losses.have_diverged(), Diverged::Losses);
        // The average may still look sound when the latest weights, which training would resume from, are not.
        ensure!(self.bad_steps_in_a_row < 2, Diverged::Gradients);
        let checkpoint = self.state()?;
        self.team_has_state = false;

        let stretch = std::mem::take(&mut self.stretch);
        let report = TrainingReport {
            training: stretch.losses.mean(),
            validation: validation.mean(),
            learning_rate: self.peak_rate * self.progress.rate_share,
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
    use spar_model::Model;
    use spar_protocol::config::{Network, TrainingPrecision};

    use super::*;
    use crate::replay_window::tests::{filled, stored_games};

    fn config() -> Config {
        let network = Network { blocks: 1, channels: 16, value_units: 8, ..Network::default() };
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

    fn learner(config: &Config, from: &Checkpoint) -> Learner {
        Learner::restore(
            config,
            &Rules::of::<Reversi6>(),
            Allowance::flat(config.replay.reuse),
            from,
            Target::CPU,
        )
        .unwrap()
    }

    /// Trains through the checkpoint's file, as after a restart, until step `until` of 30 or the reuse limit.
    fn train(config: &Config, from: &Checkpoint, window: &ReplayWindow, until: u64) -> Checkpoint {
        let mut learner = learner(config, &Checkpoint::from_bytes(&from.to_bytes()).unwrap());
        while learner.progress.step < until && learner.steps_allowed(window) > 0 {
            learner.step(window, learner.progress.step as f64 / 30.0, None).unwrap();
        }
        learner.checkpoint(window, 1).unwrap().0
    }

    #[test]
    fn resumed_training_equals_uninterrupted_training() {
        for precision in [TrainingPrecision::Fp32, TrainingPrecision::Auto] {
            let mut config = config();
            // It grows at steps 2 and 10 or so.
            (config.training.precision, config.training.average_share, config.network.growth) =
                (precision, 0.3, 0.007);
            config.network.max_blocks = 3;
            config.network.max_channels = 32;
            let (start, window) = (untrained(&config), filled(&config.replay, &stored_games(50), 0));
            let resumed = [1, 3, 17, 30]
                .iter()
                .fold(start.clone(), |from, &until| train(&config, &from, &window, until));
            assert_eq!(resumed.to_bytes(), train(&config, &start, &window, 30).to_bytes());
            assert_eq!((resumed.model().shape().blocks, resumed.model().shape().channels), (3, 32));
            assert_ne!(resumed.slot(LATEST).unwrap(), resumed.model().weights());
        }
    }

    #[test]
    fn a_frozen_tower_does_not_grow() {
        let mut config = config();
        (config.network.growth, config.training.frozen) = (0.001, vec![Part::Tower].into());
        let (start, window) = (untrained(&config), filled(&config.replay, &stored_games(50), 0));
        assert_eq!(train(&config, &start, &window, 5).model().shape(), start.model().shape());
    }

    #[test]
    fn a_trained_checkpoint_without_its_moments_is_refused() {
        let config = config();
        let progress = Progress { step: 9, rate_share: 0.5, ..Progress::default() };
        let bare = Checkpoint::new(untrained(&config).model().clone(), progress, [].into()).unwrap();
        let restored =
            Learner::restore(&config, &Rules::of::<Reversi6>(), Allowance::flat(1.0), &bare, Target::CPU);
        assert!(restored.err().unwrap().to_string().contains("no first_moment"));
    }

    #[test]
    fn without_new_games_it_waits_even_after_a_restart() {
        let config = config();
        let window = filled(&config.replay, &stored_games(10), 0);
        let first = train(&config, &untrained(&config), &window, u64::MAX);
        assert_eq!(first.progress().samples, 4 * window.end() / 32 * 32);
        assert_eq!(train(&config, &first, &window, u64::MAX), first);
    }

    #[test]
    fn a_backlog_is_not_spent_on_a_small_window() {
        let mut config = config();
        (config.replay.min_positions, config.replay.max_positions) = (320, 320);
        let window = filled(&config.replay, &stored_games(100), 0);
        assert_eq!(train(&config, &untrained(&config), &window, u64::MAX).progress().samples, 1280);
    }

    #[test]
    fn self_play_is_never_paused_while_training_waits_for_games() {
        for (reuse, min_positions, backlog_steps) in [(4.0, 8000, 0), (0.01, 1, 8), (1000.0, 50, u64::MAX)] {
            let mut config = config();
            (config.replay.reuse, config.replay.min_positions) = (reuse, min_positions);
            let learner = learner(&config, &untrained(&config));
            for count in 0..30 {
                let window = filled(&config.replay, &stored_games(count), 0);
                let limit = learner.pause_threshold(&window, backlog_steps);
                let is_paused = limit.is_some_and(|limit| learner.allowance.at(window.end()) > limit);
                assert!(!is_paused || learner.steps_allowed(&window) > 0, "{reuse} {count}");
            }
        }
    }

    #[test]
    fn a_diverged_network_is_never_checkpointed() {
        let config = config();
        let (shape, window) =
            (untrained(&config).model().shape(), filled(&config.replay, &stored_games(50), 0));
        let huge = Model::new("reversi6", shape, vec![1e20; shape.weight_count()]).unwrap();
        let mut learner = learner(&config, &Checkpoint::starting_from(huge.clone()));
        let failure =
            (0..MAX_BAD_STEPS_IN_A_ROW).find_map(|_| learner.step(&window, 0.0, None).err()).unwrap();
        assert!(failure.to_string().contains("diverged"));
        assert_eq!(Vec::<f32>::try_from(&learner.trainee.weights).unwrap(), huge.weights());
        assert!(learner.checkpoint(&window, 1).unwrap_err().to_string().contains("diverged"));
    }

    #[test]
    fn weights_that_are_finite_but_have_blown_up_are_never_checkpointed() {
        let config = config();
        let window = filled(&config.replay, &stored_games(50), 0);
        let sound = Model::random("reversi6", untrained(&config).model().shape(), 1);
        let large = sound.weights().iter().map(|weight| 10.0 * weight).collect();
        let large = Model::new("reversi6", sound.shape(), large).unwrap();
        for (model, is_saved) in [(sound, true), (large, false)] {
            let mut learner = learner(&config, &Checkpoint::starting_from(model));
            learner.step(&window, 0.0, None).unwrap();
            assert_eq!(learner.take_skips(), 0);
            assert_eq!(learner.checkpoint(&window, 1).is_ok(), is_saved);
        }
    }
}
