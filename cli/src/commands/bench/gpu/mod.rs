//! A GPU's figures: the bare backend's rate, how much of that self-play reaches through the server, and the same while
//! training shares the GPU.

mod fast_paths;

use std::{
    panic,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value};
use spar_config::{Config, Hardware, Overrides};
use spar_device::Target;
use spar_encoding::Batch;
use spar_games::GameRecord;
use spar_model::{Backend, Model};
use spar_optimizer::OfflineTrainer;
use spar_search::Registry;
use spar_server::Processor;
use spar_torch::{LaneBackend, MatrixProduct, Precision, TorchBackend, tch_device};
use spar_worker::{Cores, Stop};

use self::fast_paths::on_fresh_thread;
use super::{
    timing::{best_batch, rate, rounded},
    workloads,
};

#[derive(Serialize)]
pub struct Report {
    network: String,
    #[serde(flatten)]
    backend: BackendFigures,
    selfplay_threads: usize,
    /// Search, encoding, HTTP, the batcher and the backend. Answers from the cache are not counted.
    path_evals_per_second: f64,
    path_to_backend: f64,
    /// What the device makes of one large matrix product in fp16.
    peak_teraflops: f64,
    backend_to_peak: f64,
    training_fast_paths: String,
    training_samples_per_second: f64,
    /// The whole path and training at once, each as fast as it can.
    together_evals_per_second: f64,
    together_samples_per_second: f64,
    inference: Map<String, Value>,
    training: Map<String, Value>,
}

#[derive(Serialize)]
struct BackendFigures {
    backend: String,
    backend_batch_size: usize,
    backend_evals_per_second: f64,
    /// The network of training, in fp16 on the default stream. None if its batch does not fit in memory.
    usual_evals_per_second: Option<f64>,
    backend_to_usual: Option<f64>,
}

fn measure_backend(
    model: &Arc<Model>,
    positions: &Batch,
    config: &Config,
    target: Target,
    period: Duration,
) -> Result<BackendFigures> {
    let max_batch = config.server.max_batch;
    let sizes = [4, 2, 1].map(|part| max_batch.div_ceil(part));
    // First and on a thread of its own, so that it neither has cuDNN's autotuning nor leaves untuned choices behind.
    let measure_usual = || {
        let mut usual = TorchBackend::new(model, tch_device(target.device), Precision::Half)?;
        best_batch(&mut usual, positions, &sizes, period)
    };
    let usual_rate = on_fresh_thread(measure_usual).ok().map(|(_, rate)| rate);
    let mut backend = LaneBackend::new(model.clone(), target, max_batch)?;
    let (batch_size, own_rate) = best_batch(&mut backend, positions, &sizes, period)?;
    tracing::info!("{} makes {own_rate} evaluations a second", backend.name());
    Ok(BackendFigures {
        backend: backend.name(),
        backend_batch_size: batch_size,
        backend_evals_per_second: own_rate,
        usual_evals_per_second: usual_rate,
        backend_to_usual: usual_rate.map(|usual_rate| rounded(own_rate / usual_rate)),
    })
}

/// Measures a rate again and again, until two measures in a row agree.
fn settled(measure: impl Fn() -> Result<f64>) -> Result<f64> {
    const MAX_MEASURES: usize = 10;
    const TOLERANCE: f64 = 1.03;
    let mut latest = measure()?;
    for _ in 1..MAX_MEASURES {
        let earlier = std::mem::replace(&mut latest, measure()?);
        if latest > 0.0 && latest >= earlier / TOLERANCE && latest < earlier * TOLERANCE {
            break;
        }
    }
    Ok(latest)
}

/// The path's rate and training's, while both run.
fn measure_together(
    trainer: &mut OfflineTrainer,
    measure_path: impl FnOnce() -> Result<f64>,
) -> Result<[f64; 2]> {
    let ended = Stop::default();
    let train = || {
        let start = Instant::now();
        let mut samples = trainer.step()?;
        while !ended.is_set() {
            samples += trainer.step()?;
        }
        anyhow::Ok((samples as f64 / start.elapsed().as_secs_f64()).round())
    };
    thread::scope(|scope| {
        let training = scope.spawn(train);
        let end = ended.on_drop();
        let path_rate = measure_path();
        drop(end);
        Ok([path_rate?, training.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?])
    })
}

pub fn measure(
    model: Option<Model>,
    target: Target,
    settings: &[String],
    period: Duration,
    registry: &Registry,
) -> Result<Report> {
    let game = registry.get("reversi")?;
    let config = Overrides { set: settings.to_vec(), ..Overrides::default() }
        .read()?
        .resolve(registry, Hardware::Gpu)?;
    anyhow::ensure!(config.game == "reversi", "the game that is measured is always Reversi");
    let model =
        Arc::new(model.unwrap_or_else(|| Model::random("reversi", config.shape(game.rules.geometry), 0)));
    let shape = model.shape();
    let mut rng = spar_search::seeded(&[]);
    // A game gives over 40 positions with a choice.
    let games = (config.server.max_batch / 40).max(100);
    let records: Vec<_> = (0..games).map(|_| GameRecord::random(&game.rules, &mut rng)).collect();
    let positions = workloads::positions(&game.rules, &records)?;

    tracing::info!("measuring inference");
    let backend = measure_backend(&model, &positions, &config, target, period)?;
    let sizes = [config.server.max_batch.div_ceil(16), config.server.max_batch];
    let inference = fast_paths::inference(&model, &positions, &sizes, target, period / 2)?;
    let product = spar_torch::catching(|| Ok(MatrixProduct::new(tch_device(target.device))))?;
    let peak = rate(period, || Ok(product.run()))?;
    drop(product);

    tracing::info!("measuring training");
    let new_trainer = |target| OfflineTrainer::new(&config, game.rules, &model, &records, target);
    let training = fast_paths::training(new_trainer, target, period)?;
    let mut trainer = new_trainer(target)?;
    let training_rate = rate(2 * period, || trainer.step())?;

    tracing::info!("measuring the whole path");
    let scratch = tempfile::tempdir()?;
    let settings: Vec<&str> = settings.iter().map(String::as_str).collect();
    let mut plan = workloads::scratch_run(scratch.path(), shape, &settings, target.device.into(), registry)?;
    plan.processors = Processor::Torch(target).into();
    let cores = Cores::new(None);
    let mut together = [0.0; 2];
    let path_rate = workloads::with_http_selfplay(plan, cores.clone(), registry, |evaluation_rate| {
        // Each new batch size is warmed up and captured once, which is no part of the rate.
        let alone = settled(|| evaluation_rate(3 * period))?;
        together = measure_together(&mut trainer, || evaluation_rate(4 * period))?;
        Ok(alone)
    })?;
    Ok(Report {
        network: shape.size(),
        selfplay_threads: cores.total(),
        path_evals_per_second: path_rate,
        path_to_backend: rounded(path_rate / backend.backend_evals_per_second),
        peak_teraflops: rounded(peak / 1e12),
        backend_to_peak: rounded(backend.backend_evals_per_second * shape.operations() as f64 / peak),
        backend,
        training_fast_paths: trainer.fast_paths().to_string(),
        training_samples_per_second: training_rate,
        together_evals_per_second: together[0],
        together_samples_per_second: together[1],
        inference,
        training,
    })
}
