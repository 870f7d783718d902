//! Creates or resumes a run. The server and the tools that write to a run all begin here.

use std::thread::available_parallelism;

use spar_api::Allowance;
use spar_config::Config;
use spar_files::write_whole;
use spar_model::Shape;

use crate::{
    directory::{Folder, RunDir, expect_local_disk, new_quarantine},
    error::{Damaged, Result, RunError, blocking},
    plan::RunPlan,
    recovery::{Recovery, Scope},
    repair::check_before_start,
    store::{self, Store},
};

/// A run that is open for writing, with the plan's config active.
pub struct StartedRun {
    /// Its database.
    pub store: Store,
    /// The revision of the active config.
    pub revision: u32,
    /// The replay-ratio budget under that config.
    pub allowance: Allowance,
}

impl StartedRun {
    /// Checks the run, recovers from lost files, and records the start. The caller holds [`RunDir::lock`].
    ///
    /// `address` is where processes on this host reach the run's server, and is empty if there is none.
    pub async fn start(plan: &RunPlan, devices: &str, address: &str) -> anyhow::Result<Self> {
        if let Err(problem) = expect_local_disk(&plan.dir) {
            tracing::warn!("{problem}");
        }
        check_before_start(plan).await?;
        Self::open(plan, devices, address).await.map_err(|error| match error.downcast::<RunError>() {
            Ok(error) => error.explain(&plan.dir),
            Err(other) => other,
        })
    }

    async fn open(plan: &RunPlan, devices: &str, address: &str) -> anyhow::Result<Self> {
        let config = &plan.config;
        let dir = RunDir::new(&plan.dir);
        let geometry = plan.game.rules.geometry;
        let store = Store::open(&dir.database()).await?;
        let first = if plan.previous.is_some() {
            for note in Recovery::run(&dir, &store, Scope::InUse(None), new_quarantine(dir.path())).await? {
                tracing::warn!("{note}");
            }
            expect_fitting_weights(&dir, &store, &config.game, config.shape_bound(geometry)).await?;
            None
        } else if let Some((model, parent)) = &plan.origin {
            Some((dir.put(Folder::Models, &model.to_bytes())?, Some(parent)))
        } else {
            let model = spar_interpreter::untrained(&config.game, config.shape(geometry), config.seed)?;
            Some((dir.put(Folder::Models, &model.to_bytes())?, None))
        };
        dir.remove_partial_files();
        if let Some(python) = spar_interpreter::get() {
            python.remember(&dir.code(), &config.game, &config.network.module)?;
        }
        if config.export.onnx {
            dir.make_onnx_folder()?;
        }
        // The file is written before the row: after a crash in between, the next start reads the change from it.
        if !plan.file_is_current {
            write_whole(&dir.config(), config.to_toml().as_bytes())?;
        }
        let cores = available_parallelism().map_or(1, usize::from);
        let about = format!("spar {}, on {devices} with {cores} cores", env!("CARGO_PKG_VERSION"));
        let revision = store.start(config, address, &about, first).await?;
        let allowance = store::allowance(&mut *store.snapshot().await?, revision).await?;
        export_champion(&dir, &store, config).await?;
        Ok(Self { store, revision, allowance })
    }
}

/// Writes the champion as ONNX, if `export.onnx` is on and the file is not there yet.
pub async fn export_champion(dir: &RunDir, store: &Store, config: &Config) -> Result<()> {
    let champion = store.summary().await?.champion;
    let path = dir.onnx(champion.generation);
    if !config.export.onnx || path.exists() {
        return Ok(());
    }
    let dir = dir.clone();
    blocking(move || Ok(write_whole(&path, &spar_interpreter::to_onnx(&dir.model(champion.hash)?)?)?)).await
}

/// The weights match their hashes, so if they do not fit the config, it is the config that was damaged.
async fn expect_fitting_weights(dir: &RunDir, store: &Store, game: &str, shape: Shape) -> anyhow::Result<()> {
    let summary = store.summary().await?;
    for model in [summary.head(), summary.champion] {
        let fits = dir.model(model.hash)?.expect_within(game, shape);
        fits.map_err(|why| Damaged::new(dir.path(), format!("generation {}: {why}", model.generation)))?;
    }
    Ok(())
}
