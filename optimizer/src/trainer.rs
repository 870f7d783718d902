//! Training without any IO. The trainer schedules each step, grows the network, watches for divergence, and makes
//! checkpoints that restore exactly.

use std::mem;

use anyhow::{Context, Result, ensure};
use spar_api::{Allowance, TrainingReport};
use spar_config::{Config, Part, TrainingPrecision};
use spar_device::{FastPaths, Target};
use spar_games::Rules;
use spar_model::{Checkpoint, Progress, Shape};
use spar_worker::{Stop, ThreadTime};

use crate::{
    cpu::train_state::CpuTrainState,
    data::{
        batches::BatchId,
        replay_window::{ReplayWindow, Set},
    },
    divergence::Diverged,
    interval_stats::IntervalStats,
    libtorch::{self, ProcessGroup},
    loss::MeanLosses,
    python::PythonTrainState,
    replay_ratio::ReplayBudget,
    schedule,
    step::train_state::{LATEST, SLOTS, StepOutcome, TrainState, TrainingStep},
};

/// One bad batch may be bad luck. This many in a row mean that the weights are beyond saving.
const MAX_BAD_STEPS_IN_A_ROW: u64 = 20;
/// After this share of a bounded run, a larger network would have no time to make up for being slower.
const LAST_GROWTH: f64 = 0.5;

pub(crate) struct Trainer<'a> {
    config: Config,
    allowance: Allowance,
    state: Box<dyn TrainState + 'a>,
    progress: Progress,
    stats: IntervalStats,
    /// Steps whose gradient was not finite, or whose losses had diverged.
    bad_steps_in_a_row: u64,
    unreported_skips: u64,
    /// False once a larger network has not fitted in memory. It is tried again after a restart.
    has_room_to_grow: bool,
    /// The largest network that every process of the run has memory for, if that is a limit.
    pub max_weights: Option<u64>,
    /// `training.learning_rate`, or less after a divergence.
    pub peak_rate: f64,
    /// Once this is set, a slow step is given up, and validation begins no further batch.
    pub halt: Stop,
}

impl<'a> Trainer<'a> {
    /// With a group, this is rank 0, and every batch is sharded over the ranks.
    pub fn restore(
        config: &Config,
        rules: &Rules,
        allowance: Allowance,
        checkpoint: &Checkpoint,
        target: Target,
        group: Option<&'a ProcessGroup>,
    ) -> Result<Self> {
        let largest = config.shape_bound(rules.geometry);
        checkpoint.model().expect_within(rules.name, largest).context("cannot use the checkpoint")?;
        // Bare weights will do where the learning rate warms up from zero, since the moments fill meanwhile.
        if checkpoint.progress().rate_share > 0.0 {
            for slot in SLOTS {
                ensure!(checkpoint.slot(slot).is_some(), "cannot use the checkpoint: it has no {slot}");
            }
        }
        let needs_libtorch = target.device.is_cuda()
            || group.is_some()
            || config.training.precision != TrainingPrecision::Auto;
        let shape = checkpoint.model().shape();
        let state = if shape.is_module() || (needs_libtorch && spar_interpreter::get().is_some()) {
            Box::new(PythonTrainState::restore(config, rules, checkpoint, target)?)
        } else if needs_libtorch {
            libtorch::restore(config, rules, checkpoint, target, group)?
        } else {
            Box::new(CpuTrainState::restore(config, rules, checkpoint))
        };
        Ok(Self {
            config: config.clone(),
            allowance,
            state,
            progress: checkpoint.progress(),
            stats: IntervalStats::default(),
            bad_steps_in_a_row: 0,
            unreported_skips: 0,
            has_room_to_grow: true,
            max_weights: None,
            peak_rate: config.training.learning_rate,
            halt: Stop::default(),
        })
    }

    pub fn usable_threads(&self, offered: usize) -> usize {
        self.state.usable_threads(offered)
    }

    pub fn set_threads(&mut self, threads: usize) {
        self.state.set_threads(threads);
    }

    /// The time that training has taken on all its CPU threads, since the calling thread read `start`.
    pub fn time_since(&mut self, start: ThreadTime) -> ThreadTime {
        let own = start.elapsed();
        own + self.state.take_helper_time(own)
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    pub fn fast_paths(&self) -> FastPaths {
        self.state.fast_paths()
    }

    /// How many batches have been dropped for gradients that were not finite, since the last call.
    pub fn take_skips(&mut self) -> u64 {
        mem::take(&mut self.unreported_skips)
    }

    pub fn budget(&self, window: &ReplayWindow) -> ReplayBudget {
        ReplayBudget::new(&self.config, &self.allowance, self.progress, window)
    }

    /// Takes one step, with the share `done` of the run passed. If a rank is lost, the step is not taken.
    pub fn step(&mut self, window: &ReplayWindow, done: f64) -> Result<()> {
        self.progress.forfeited += self.budget(window).excess();
        let rate_share = schedule::rate_share(&self.config, self.progress, done);
        let step = TrainingStep {
            number: self.progress.step + 1,
            rate: self.peak_rate * rate_share,
            batch_size: self.config.training.batch_size,
        };
        if let Some(larger) = self.due_shape(done) {
            self.try_to_grow(larger)?;
        }
        self.state.step(window, step, &self.halt)?;
        let samples = self.progress.samples + step.batch_size as u64;
        self.progress = Progress { step: step.number, samples, rate_share, ..self.progress };
        let outcomes = self.state.ready_outcomes()?;
        self.record(outcomes)
    }

    /// Fails once too many steps in a row have been bad.
    fn record(&mut self, outcomes: Vec<StepOutcome>) -> Result<()> {
        for outcome in outcomes {
            self.stats.add(&outcome);
            let symptom = if outcome.was_skipped() {
                self.unreported_skips += 1;
                Diverged::Gradients
            } else if MeanLosses::of(outcome.losses).have_diverged() {
                Diverged::Losses
            } else {
                self.bad_steps_in_a_row = 0;
                continue;
            };
            self.bad_steps_in_a_row += 1;
            ensure!(self.bad_steps_in_a_row < MAX_BAD_STEPS_IN_A_ROW, symptom);
        }
        Ok(())
    }

    fn finish_steps(&mut self) -> Result<()> {
        let outcomes = self.state.all_outcomes()?;
        self.record(outcomes)
    }

    /// The size to grow to now, if any.
    fn due_shape(&self, done: f64) -> Option<Shape> {
        // New blocks start with no effect, and in a frozen tower would stay so.
        let is_frozen = self.config.training.frozen.contains(&Part::Tower);
        let may_grow = self.has_room_to_grow && done < LAST_GROWTH && !is_frozen;
        let next = self.config.next_shape(self.state.shape(), self.progress.samples)?;
        let fits = self.max_weights.is_none_or(|most| next.weight_count() as u64 <= most);
        (may_grow && fits).then_some(next)
    }

    fn try_to_grow(&mut self, larger: Shape) -> Result<()> {
        self.finish_steps()?;
        let grown = self.snapshot()?.grown(larger, self.config.seed ^ self.progress.step, &[LATEST])?;
        let size = larger.size();
        if self.state.try_to_grow(&grown)? {
            tracing::info!("the network grows to {size} at step {}", self.progress.step);
        } else {
            tracing::warn!("the network does not grow to {size}, which would not fit in the GPU's memory");
            self.has_room_to_grow = false;
        }
        Ok(())
    }

    fn snapshot(&self) -> Result<Checkpoint> {
        self.state.vectors()?.into_checkpoint(&self.config.game, self.state.shape(), self.progress)
    }

    /// The mean losses of the EMA weights over so many batches. They are empty if the set is.
    /// Once `halt` is set, no further batch is started. The first always runs, since the divergence check needs it.
    fn measure(&mut self, window: &ReplayWindow, set: Set, batches: u64) -> Result<MeanLosses> {
        let mut mean = MeanLosses::default();
        if !window.has(set) {
            return Ok(mean);
        }
        let step = self.progress.step;
        let indices = (0..batches).take_while(|&index| index == 0 || !self.halt.is_set());
        let mut ids = indices.map(|index| BatchId { step, set, index });
        for losses in self.state.validate(window, &mut ids)? {
            mean.add(losses);
        }
        Ok(mean)
    }

    /// The state to go on from, and the statistics since the last checkpoint. Fails if training has diverged.
    pub fn checkpoint(
        &mut self,
        window: &ReplayWindow,
        validation_batches: u64,
    ) -> Result<(Checkpoint, TrainingReport)> {
        let validation = self.measure(window, Set::Validation, validation_batches)?;
        self.finish_steps()?;
        // Finite weights can still be large enough to overflow, and self-play must never be given those.
        let ema_losses =
            if window.has(Set::Validation) { validation } else { self.measure(window, Set::Training, 1)? };
        ensure!(!ema_losses.have_diverged() && !self.stats.losses.have_diverged(), Diverged::Losses);
        // The EMA may still look sound when the latest weights, which training would resume from, are not.
        ensure!(self.bad_steps_in_a_row < 2, Diverged::Gradients);
        let checkpoint = self.snapshot()?;
        self.state.resynchronize();

        let stats = mem::take(&mut self.stats);
        let report = TrainingReport {
            training: stats.losses.mean(),
            validation: validation.mean(),
            learning_rate: self.peak_rate * self.progress.rate_share,
            gradient_norm: stats.mean_gradient_norm(),
            skipped_batches: stats.skipped,
            window: window.len(),
        };
        Ok((checkpoint, report))
    }
}

#[cfg(test)]
mod tests {
    use spar_config::Network;
    use spar_games::Reversi6;
    use spar_model::Model;

    use super::*;
    use crate::data::replay_window::tests::{filled, stored_games};

    fn config() -> Config {
        let network = Network { blocks: 1, channels: 16, value_units: 8, ..Network::default() };
        let mut config = Config { game: "reversi6".into(), network, ..Config::default() };
        config.training.batch_size = 32;
        config.training.warmup_steps = 5;
        config
    }

    fn untrained(config: &Config) -> Checkpoint {
        Checkpoint::starting_from(Model::untrained(
            "reversi6",
            config.shape(Rules::of::<Reversi6>().geometry),
            0,
        ))
    }

    fn trainer(config: &Config, from: &Checkpoint) -> Trainer<'static> {
        Trainer::restore(
            config,
            &Rules::of::<Reversi6>(),
            Allowance::flat(config.replay.reuse),
            from,
            Target::CPU,
            None,
        )
        .unwrap()
    }

    /// Trains through the checkpoint's file, as after a restart, until step `until` of 30 or the end of the budget.
    fn train(config: &Config, from: &Checkpoint, window: &ReplayWindow, until: u64) -> Checkpoint {
        let mut trainer = trainer(config, &Checkpoint::from_bytes(&from.to_bytes()).unwrap());
        while trainer.progress.step < until && trainer.budget(window).steps_allowed() > 0 {
            trainer.step(window, trainer.progress.step as f64 / 30.0).unwrap();
        }
        trainer.checkpoint(window, 1).unwrap().0
    }

    /// A run that grows at steps 2 and 10 or so.
    fn growing_config(precision: TrainingPrecision) -> Config {
        let mut config = config();
        config.training.precision = precision;
        config.training.average_share = 0.3;
        config.network.growth = 0.007;
        config.network.max_blocks = 3;
        config.network.max_channels = 32;
        config
    }

    fn assert_resumes_exactly(precision: TrainingPrecision) {
        let config = growing_config(precision);
        let start = untrained(&config);
        let window = filled(&config.replay, &stored_games(50), 0);
        let mut resumed = start.clone();
        for until in [1, 3, 17, 30] {
            resumed = train(&config, &resumed, &window, until);
        }
        assert_eq!(resumed.to_bytes(), train(&config, &start, &window, 30).to_bytes());
        assert_eq!((resumed.model().shape().blocks, resumed.model().shape().channels), (3, 32));
        assert_ne!(resumed.slot(LATEST).unwrap(), resumed.model().weights());
    }

    #[test]
    fn resumed_training_equals_uninterrupted_training() {
        assert_resumes_exactly(TrainingPrecision::Auto);
    }

    #[test]
    #[cfg_attr(not(feature = "libtorch"), ignore = "needs the feature libtorch")]
    fn resumed_training_equals_uninterrupted_training_on_libtorch() {
        assert_resumes_exactly(TrainingPrecision::Fp32);
    }

    #[test]
    #[cfg_attr(not(feature = "libtorch"), ignore = "needs the feature libtorch")]
    fn each_train_state_restores_the_others_checkpoint_exactly() {
        let configs = [TrainingPrecision::Auto, TrainingPrecision::Fp32].map(growing_config);
        let window = filled(&configs[0].replay, &stored_games(50), 0);
        for (writer, reader) in [(&configs[0], &configs[1]), (&configs[1], &configs[0])] {
            let written = train(writer, &untrained(writer), &window, 5);
            assert_eq!(trainer(reader, &written).snapshot().unwrap(), written);
            assert_eq!(train(reader, &written, &window, 8).progress().step, 8);
        }
    }

    fn assert_a_halt_ends_validation(precision: TrainingPrecision) {
        let config = growing_config(precision);
        let window = filled(&config.replay, &stored_games(200), 0);
        let mut trainer = trainer(&config, &untrained(&config));
        let of_one_batch = trainer.checkpoint(&window, 1).unwrap().1.validation;
        assert_ne!(trainer.checkpoint(&window, 32).unwrap().1.validation, of_one_batch);
        trainer.halt.set();
        assert_eq!(trainer.checkpoint(&window, 32).unwrap().1.validation, of_one_batch);
    }

    #[test]
    fn a_halt_ends_validation_after_one_batch() {
        assert_a_halt_ends_validation(TrainingPrecision::Auto);
    }

    #[test]
    #[cfg_attr(not(feature = "libtorch"), ignore = "needs the feature libtorch")]
    fn a_halt_ends_validation_after_one_batch_on_libtorch() {
        assert_a_halt_ends_validation(TrainingPrecision::Fp32);
    }

    #[test]
    fn a_steps_time_includes_that_of_its_helper_threads() {
        let config = config();
        let window = filled(&config.replay, &stored_games(50), 0);
        let mut trainer = trainer(&config, &untrained(&config));
        for (threads, has_helpers) in [(2, true), (1, false)] {
            trainer.set_threads(threads);
            trainer.step(&window, 0.0).unwrap();
            assert_eq!(!trainer.state.take_helper_time(ThreadTime::default()).cpu.is_zero(), has_helpers);
        }
    }

    #[test]
    fn a_frozen_tower_does_not_grow() {
        let mut config = config();
        config.network.growth = 0.001;
        config.training.frozen = vec![Part::Tower].into();
        let start = untrained(&config);
        let window = filled(&config.replay, &stored_games(50), 0);
        assert_eq!(train(&config, &start, &window, 5).model().shape(), start.model().shape());
    }

    #[test]
    fn a_trained_checkpoint_without_its_moments_is_refused() {
        let config = config();
        let progress = Progress { step: 9, rate_share: 0.5, ..Progress::default() };
        let bare = Checkpoint::new(untrained(&config).model().clone(), progress, [].into()).unwrap();
        let restored = Trainer::restore(
            &config,
            &Rules::of::<Reversi6>(),
            Allowance::flat(1.0),
            &bare,
            Target::CPU,
            None,
        );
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
        config.replay.min_positions = 320;
        config.replay.max_positions = 320;
        let window = filled(&config.replay, &stored_games(100), 0);
        assert_eq!(train(&config, &untrained(&config), &window, u64::MAX).progress().samples, 1280);
    }

    #[test]
    fn self_play_is_never_paused_while_training_waits_for_games() {
        for (reuse, min_positions, backlog_steps) in [(4.0, 8000, 0), (0.01, 1, 8), (1000.0, 50, u64::MAX)] {
            let mut config = config();
            config.replay.reuse = reuse;
            config.replay.min_positions = min_positions;
            let trainer = trainer(&config, &untrained(&config));
            for count in 0..30 {
                let window = filled(&config.replay, &stored_games(count), 0);
                let limit = trainer.budget(&window).pause_threshold(backlog_steps);
                let is_paused = limit.is_some_and(|limit| trainer.allowance.at(window.end()) > limit);
                assert!(!is_paused || trainer.budget(&window).steps_allowed() > 0, "{reuse} {count}");
            }
        }
    }

    #[test]
    fn a_diverged_network_is_never_checkpointed() {
        let config = config();
        let shape = untrained(&config).model().shape();
        let window = filled(&config.replay, &stored_games(50), 0);
        let huge = Model::new("reversi6", shape, vec![1e20; shape.weight_count()]).unwrap();
        let mut trainer = trainer(&config, &Checkpoint::starting_from(huge.clone()));
        let failure = (0..MAX_BAD_STEPS_IN_A_ROW).find_map(|_| trainer.step(&window, 0.0).err()).unwrap();
        assert!(failure.to_string().contains("diverged"));
        assert_eq!(trainer.state.vectors().unwrap().weights, huge.weights());
        assert!(trainer.checkpoint(&window, 1).unwrap_err().to_string().contains("diverged"));
    }

    #[test]
    fn weights_that_are_finite_but_have_blown_up_are_never_checkpointed() {
        let config = config();
        let window = filled(&config.replay, &stored_games(50), 0);
        let sound = Model::random("reversi6", untrained(&config).model().shape(), 1);
        let large = sound.weights().iter().map(|weight| 10.0 * weight).collect();
        let large = Model::new("reversi6", sound.shape(), large).unwrap();
        for (model, is_saved) in [(sound, true), (large, false)] {
            let mut trainer = trainer(&config, &Checkpoint::starting_from(model));
            trainer.step(&window, 0.0).unwrap();
            assert_eq!(trainer.take_skips(), 0);
            assert_eq!(trainer.checkpoint(&window, 1).is_ok(), is_saved);
        }
    }
}
