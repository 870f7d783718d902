//! What each fast path is worth on this GPU: the rates with all of them, with each left out, and with none.

use std::{panic, sync::Arc, thread, time::Duration};

use anyhow::Result;
use serde_json::{Map, Value, json};
use spar_device::{FastPath, FastPaths, Target};
use spar_encoding::Batch;
use spar_model::Model;
use spar_optimizer::OfflineTrainer;
use spar_torch::LaneBackend;

use crate::commands::bench::timing::{backend_rate, rate};

const INFERENCE: [FastPath; 5] =
    [FastPath::Streams, FastPath::Fp16, FastPath::Fusion, FastPath::Graphs, FastPath::Autotune];
const TRAINING: [FastPath; 4] = [FastPath::Streams, FastPath::Graphs, FastPath::Bf16, FastPath::Autotune];

/// The sets of paths to measure, each with its name in the report.
fn variants(paths: &[FastPath], target: Target) -> Vec<(String, FastPaths)> {
    let allowed = paths.iter().copied().filter(|&path| target.policy.allows(path));
    let all = allowed.fold(FastPaths::NONE, FastPaths::with);
    let without = |path: FastPath| {
        let rest = all.without(path);
        let rest = if path == FastPath::Streams { rest.without(FastPath::Graphs) } else { rest };
        (format!("without {}", path.name()), rest)
    };
    let mut variants = vec![("all".to_owned(), all)];
    variants.extend(all.iter().map(without));
    variants.push(("none".to_owned(), FastPaths::NONE));
    variants
}

/// cuDNN remembers its choice of algorithms for each thread, whether or not it has tuned them.
pub fn on_fresh_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|panic| panic::resume_unwind(panic))
}

/// The figures that `measure` gives for each of the [`variants`], by name.
fn measure_variants(
    paths: &[FastPath],
    target: Target,
    measure: impl Fn(FastPaths) -> Result<Value> + Sync,
) -> Result<Map<String, Value>> {
    let mut report = Map::new();
    for (name, paths) in variants(paths, target) {
        let figures = if paths.contains(FastPath::Autotune) {
            measure(paths)
        } else {
            on_fresh_thread(|| measure(paths))
        };
        report.insert(name, figures?);
    }
    Ok(report)
}

/// Evaluations a second at each of the batch sizes. `used` leaves out any path that failed its check.
pub fn inference(
    model: &Arc<Model>,
    positions: &Batch,
    sizes: &[usize],
    target: Target,
    period: Duration,
) -> Result<Map<String, Value>> {
    let max_batch = sizes.iter().copied().max().unwrap_or(1);
    let measure = |paths: FastPaths| -> Result<Value> {
        let mut backend = LaneBackend::new(model.clone(), target.only(paths), max_batch)?;
        let mut figures = json!({ "used": backend.fast_paths().to_string() });
        for &size in sizes {
            figures[format!("batch {size}")] = backend_rate(&mut backend, positions, size, period)?.into();
        }
        Ok(figures)
    };
    measure_variants(&INFERENCE, target, measure)
}

/// Samples a second.
pub fn training(
    new_trainer: impl Fn(Target) -> Result<OfflineTrainer> + Sync,
    target: Target,
    period: Duration,
) -> Result<Map<String, Value>> {
    measure_variants(&TRAINING, target, |paths| {
        let mut trainer = new_trainer(target.only(paths))?;
        let samples = rate(period, || trainer.step())?;
        Ok(json!({ "used": trainer.fast_paths().to_string(), "samples": samples }))
    })
}
