//! The CPU's figures, each against libtorch on one thread. A build without libtorch leaves those baselines out.

use std::{fs, sync::atomic::AtomicU32, time::Duration};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value};
use spar_config::{Hardware, Source};
use spar_device::{Device, Target};
use spar_model::{Agreement, Backend, CpuBackend, Fp32Backend, Int8Backend, Int8Kernel, Model, Shape};
use spar_optimizer::OfflineTrainer;
use spar_search::Registry;
use spar_server::Processor;
use spar_worker::Cores;

use super::{
    mlp,
    timing::{backend_rate, best_batch, medians, rate, rounded},
    workloads::{self, SelfPlay},
};
use crate::libtorch;

/// About 4,000 positions.
const SAMPLE_GAMES: usize = 72;

#[derive(Serialize)]
pub struct Report {
    cpu: String,
    network: String,
    backend: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    libtorch_batch_size: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    libtorch_evals_per_second: Option<f64>,
    /// Answers from the cache are not counted.
    selfplay_evals_per_second: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    selfplay_to_libtorch: Option<f64>,
    /// Of all the answers that self-play needed.
    selfplay_cached_share: f64,
    /// With the cache off, and with every core.
    null_http_evals_per_second: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    null_http_to_libtorch: Option<f64>,
    training_samples_per_second: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    usual_training_samples_per_second: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    training_to_usual: Option<f64>,
    int8_first_choice_agreement: f64,
    int8_value_error: f64,
    /// The bare backend, for each kernel that this CPU can run.
    kernel_evals_per_second: Map<String, Value>,
    /// This CPU's backend at the engine's batch sizes.
    batch_evals_per_second: Map<String, Value>,
    mlp: mlp::Report,
}

pub fn measure(model: Option<Model>, period: Duration, registry: &Registry) -> Result<Report> {
    let scratch = tempfile::tempdir()?;
    let game = registry.get("reversi")?;
    let mut source = Source::default();
    source.set_game("spar bench", game.rules.name);
    let config = source.resolve(registry, Hardware::Cpu)?;
    let plan = |name: &str, shape, settings: &[&str]| {
        workloads::scratch_run(&scratch.path().join(name), shape, settings, Device::Cpu, registry)
    };
    // Quantisation's errors mean something only on a trained network. A deterministic run gives the same one however
    // busy the machine is.
    let model = model.map_or_else(
        || {
            tracing::info!("training a network to measure");
            let shape = Shape::resnet(game.rules.geometry, 4, 32, 64);
            let settings = ["stop.steps=300", "deterministic=true", "seed=1"];
            workloads::train(plan("brief", shape, &settings)?, registry)
        },
        Ok,
    )?;
    let shape = model.shape();

    tracing::info!("measuring");
    let numbers = AtomicU32::new(0);
    let mut selfplay = SelfPlay::new(&config, &game, &numbers, &model);
    let records = selfplay.records(SAMPLE_GAMES)?;
    let positions = workloads::positions(&game.rules, &records)?;
    let mut baseline = libtorch::baseline_backend(&model)?;
    let reference: &mut dyn Backend = match &mut baseline {
        Some(backend) => backend.as_mut(),
        None => &mut Fp32Backend::new(&model),
    };
    let agreement =
        Agreement::measure(&mut Int8Backend::new(&model, Int8Kernel::best()), reference, &positions)?;

    let mut batch_size = 0;
    if let Some(backend) = &mut baseline {
        (batch_size, _) =
            best_batch(backend.as_mut(), &positions, &[8, 16, 32, 64, 128, 256, 512], period / 2)?;
    }
    let mut cached = 0;
    let mut needed = 0;
    let mut turns = 0;
    let [libtorch_rate, selfplay_rate, null_rate] = medians(|| {
        let round = || {
            let counts = selfplay.round()?;
            cached += counts.cached;
            needed += counts.cached + counts.evaluated;
            Ok(counts.evaluated)
        };
        turns += 1;
        let mut null =
            plan(&format!("null-{turns}"), shape, &["selfplay.games_per_thread=512", "selfplay.cache=0"])?;
        null.processors = Processor::Null.into();
        let libtorch_rate = match &mut baseline {
            Some(backend) => backend_rate(backend.as_mut(), &positions, batch_size, period)?,
            None => 0.0,
        };
        Ok([
            libtorch_rate,
            rate(period, round)?,
            workloads::http_rate(null, Cores::new(None), period, registry)?,
        ])
    })?;
    let libtorch_rate = baseline.is_some().then_some(libtorch_rate);

    let mut trainer = OfflineTrainer::new(&config, game.rules, &model, &records, Target::CPU)?;
    let mut usual = libtorch::baseline_training(shape, config.training.batch_size)?;
    let [training_rate, usual_rate] = medians(|| {
        let training_rate = rate(period, || trainer.step())?;
        let usual_rate = match &mut usual {
            Some(step) => rate(period, || Ok(step()))?,
            None => 0.0,
        };
        Ok([training_rate, usual_rate])
    })?;
    let usual_rate = usual.is_some().then_some(usual_rate);

    let compare = |backends: Vec<(String, CpuBackend, usize)>| -> Result<Map<String, Value>> {
        let bare = |&(_, backend, size): &(_, CpuBackend, _)| {
            backend_rate(&mut *backend.unchecked(&model), &positions, size, period / 4)
        };
        let rates: Vec<f64> = medians(|| backends.iter().map(bare).collect())?;
        Ok(backends.into_iter().zip(rates).map(|((name, ..), rate)| (name, rate.into())).collect())
    };
    let kernels = CpuBackend::available().into_iter().map(|backend| (backend.to_string(), backend, 64));
    let batches = [1, 4, 8].map(|size| (size.to_string(), CpuBackend::best(), size));
    Ok(Report {
        cpu: cpu_name(),
        network: shape.size(),
        backend: CpuBackend::best().to_string(),
        libtorch_batch_size: baseline.is_some().then_some(batch_size),
        libtorch_evals_per_second: libtorch_rate,
        selfplay_evals_per_second: selfplay_rate,
        selfplay_to_libtorch: ratio(selfplay_rate, libtorch_rate),
        selfplay_cached_share: rounded(cached as f64 / needed as f64),
        null_http_evals_per_second: null_rate,
        null_http_to_libtorch: ratio(null_rate, libtorch_rate),
        training_samples_per_second: training_rate,
        usual_training_samples_per_second: usual_rate,
        training_to_usual: ratio(training_rate, usual_rate),
        int8_first_choice_agreement: rounded(agreement.first_choice),
        int8_value_error: rounded(agreement.value_error),
        kernel_evals_per_second: compare(kernels.collect())?,
        batch_evals_per_second: compare(batches.into())?,
        mlp: mlp::measure(&game, &records, &positions, period, registry)?,
    })
}

fn ratio(rate: f64, baseline: Option<f64>) -> Option<f64> {
    baseline.map(|baseline| rounded(rate / baseline))
}

fn cpu_name() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    name.map_or(std::env::consts::ARCH, |(_, name)| name.trim()).to_owned()
}
