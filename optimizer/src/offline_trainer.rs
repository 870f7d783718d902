//! The optimizer's real steps without a server, for benchmarks and for `spar doctor`.

use anyhow::{Context, Result};
use spar_api::{Allowance, Losses, frames::StoredGame};
use spar_config::Config;
use spar_device::{FastPaths, Target};
use spar_games::{GameRecord, Rules};
use spar_model::{Checkpoint, Model};

use crate::{data::replay_window::ReplayWindow, trainer::Trainer};

/// Trains on a fixed set of games, on one thread, with no replay-ratio budget. The network keeps its shape.
pub struct OfflineTrainer {
    trainer: Trainer<'static>,
    window: ReplayWindow,
    batch_size: usize,
}

impl OfflineTrainer {
    /// Starts from a model of any shape.
    pub fn new(
        config: &Config,
        rules: Rules,
        model: &Model,
        games: &[GameRecord],
        target: Target,
    ) -> Result<Self> {
        let mut config = config.clone();
        let shape = model.shape();
        config.network.architecture = shape.architecture;
        config.network.blocks = shape.blocks;
        config.network.channels = shape.channels;
        config.network.value_units = shape.value_units;
        config.network.growth = 0.0;
        let mut window = ReplayWindow::new(rules, &config.replay, 0);
        let mut position_end = 0;
        for (index, record) in (1..).zip(games) {
            position_end += record.positions() as u64;
            window.push(&StoredGame { index, position_end, generation: None, record: record.clone() })?;
        }
        let start = Checkpoint::starting_from(model.clone());
        let trainer = Trainer::restore(&config, &rules, Allowance::flat(0.0), &start, target, None)?;
        Ok(Self { trainer, window, batch_size: config.training.batch_size })
    }

    /// The GPU optimisations that have passed their self-check.
    pub fn fast_paths(&self) -> FastPaths {
        self.trainer.fast_paths()
    }

    /// Draws a batch, computes its gradient and updates the weights at the schedule's lowest rate. Returns the batch size.
    pub fn step(&mut self) -> Result<usize> {
        self.trainer.step(&self.window, 1.0)?;
        Ok(self.batch_size)
    }

    /// Takes so many steps at the full rate, and returns their mean losses.
    pub fn fit(&mut self, steps: u32) -> Result<Losses> {
        for _ in 0..steps {
            self.trainer.step(&self.window, 0.0)?;
        }
        let (_, report) = self.trainer.checkpoint(&self.window, 1)?;
        report.training.context("no step was taken")
    }
}
