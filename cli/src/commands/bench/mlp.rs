//! The default MLP's figures on one core: its play against the default ResNet's, and its training against libtorch's.

use std::{sync::atomic::AtomicU32, time::Duration};

use anyhow::Result;
use serde::Serialize;
use spar_config::{Architecture, Config, Hardware, Source, TrainingPrecision};
use spar_device::Target;
use spar_encoding::Batch;
use spar_games::GameRecord;
use spar_model::{CpuBackend, Model};
use spar_optimizer::OfflineTrainer;
use spar_search::{GameKind, Registry};

use super::{
    timing::{backend_rate, medians, rate, rounded},
    workloads::SelfPlay,
};

#[derive(Serialize)]
pub struct Report {
    network: String,
    tower: String,
    /// With the solver off, which would take most of the time. Answers from the cache are not counted.
    selfplay_evals_per_second: f64,
    tower_selfplay_evals_per_second: f64,
    selfplay_to_tower: f64,
    /// The bare backend, in batches of 64 and of 1.
    backend_evals_per_second: f64,
    single_evals_per_second: f64,
    tower_backend_evals_per_second: f64,
    backend_to_tower: f64,
    /// Whole steps: drawing the batch, the gradient and the update.
    training_samples_per_second: f64,
    /// The same network and the same steps in the precision "fp32".
    #[serde(skip_serializing_if = "Option::is_none")]
    libtorch_training_samples_per_second: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    training_to_libtorch: Option<f64>,
}

/// Measures on Reversi's `records`, and on the `positions` in them.
pub fn measure(
    game: &GameKind,
    records: &[GameRecord],
    positions: &Batch,
    period: Duration,
    registry: &Registry,
) -> Result<Report> {
    let config = default_config(game, Architecture::Mlp, registry)?;
    let tower_config = default_config(game, Architecture::ResNet, registry)?;
    // Speed does not depend on what a network has learned.
    let random_model = |config: &Config| Model::random(game.rules.name, config.shape(game.rules.geometry), 0);
    let model = random_model(&config);
    let tower = random_model(&tower_config);

    let numbers = AtomicU32::new(0);
    let mut selfplay = SelfPlay::new(&config, game, &numbers, &model);
    let mut tower_selfplay = SelfPlay::new(&tower_config, game, &numbers, &tower);
    let selfplay_rate = |selfplay: &mut SelfPlay<'_>| rate(period / 2, || selfplay.round_without_records());
    let [own_rate, tower_rate] =
        medians(|| Ok([selfplay_rate(&mut selfplay)?, selfplay_rate(&mut tower_selfplay)?]))?;

    let bare_rate = |model: &Model, size| {
        backend_rate(&mut *CpuBackend::best().unchecked(model), positions, size, period / 4)
    };
    let [bare, single, tower_bare] =
        medians(|| Ok([bare_rate(&model, 64)?, bare_rate(&model, 1)?, bare_rate(&tower, 64)?]))?;

    let new_trainer = |precision| {
        let mut config = config.clone();
        config.training.precision = precision;
        OfflineTrainer::new(&config, game.rules, &model, records, Target::CPU)
    };
    let mut trainer = new_trainer(TrainingPrecision::Auto)?;
    let mut on_libtorch =
        cfg!(feature = "libtorch").then(|| new_trainer(TrainingPrecision::Fp32)).transpose()?;
    let [training_rate, libtorch_rate] = medians(|| {
        let training_rate = rate(period / 2, || trainer.step())?;
        let libtorch_rate = match &mut on_libtorch {
            Some(trainer) => rate(period / 2, || trainer.step())?,
            None => 0.0,
        };
        Ok([training_rate, libtorch_rate])
    })?;
    let libtorch_rate = on_libtorch.is_some().then_some(libtorch_rate);

    Ok(Report {
        network: model.shape().size(),
        tower: tower.shape().size(),
        selfplay_evals_per_second: own_rate,
        tower_selfplay_evals_per_second: tower_rate,
        selfplay_to_tower: rounded(own_rate / tower_rate),
        backend_evals_per_second: bare,
        single_evals_per_second: single,
        tower_backend_evals_per_second: tower_bare,
        backend_to_tower: rounded(bare / tower_bare),
        training_samples_per_second: training_rate,
        libtorch_training_samples_per_second: libtorch_rate,
        training_to_libtorch: libtorch_rate.map(|libtorch_rate| rounded(training_rate / libtorch_rate)),
    })
}

fn default_config(game: &GameKind, architecture: Architecture, registry: &Registry) -> Result<Config> {
    const ORIGIN: &str = "spar bench";
    let mut source = Source::default();
    source.set_game(ORIGIN, game.rules.name);
    source.assign(ORIGIN, "network.architecture", architecture.name());
    source.assign(ORIGIN, "selfplay.solver_nodes", 0);
    Ok(source.resolve(registry, Hardware::Cpu)?)
}
