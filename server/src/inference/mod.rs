//! From a frame of positions to a frame of outputs, on a run's own server or on one that has joined it.

pub(crate) mod batcher;
#[cfg_attr(feature = "libtorch", path = "gpu/libtorch.rs")]
#[cfg_attr(not(feature = "libtorch"), path = "gpu/light.rs")]
mod gpu;
pub(crate) mod meter;
pub(crate) mod processors;
pub(crate) mod runners;

use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;
use spar_api::{Work, frames};
use spar_config::Config;
use spar_encoding::Geometry;
use spar_model::{FileHash, HashedModel, Model, Shape};

use crate::{
    error::{HttpError, Result, blocking},
    inference::{batcher::Batcher, meter::Meter, processors::Processors, runners::LOADED_MODELS},
};

pub(crate) struct InferenceService {
    game: String,
    /// Every model of the run fits within this.
    shape: Shape,
    batcher: Batcher,
    /// By the name of the processor.
    meters: Vec<(String, Arc<Meter>)>,
    models: Mutex<LruCache<FileHash, Arc<Model>>>,
    /// All workers turn to a new model at once, and it is read only once.
    loading: tokio::sync::Mutex<()>,
}

impl InferenceService {
    pub fn start(config: &Config, geometry: Geometry, processors: &Processors) -> std::io::Result<Self> {
        let plans = processors.plans(config);
        Ok(Self {
            meters: plans.iter().map(|(name, plan)| (name.clone(), plan.meter.clone())).collect(),
            game: config.game.clone(),
            shape: config.shape_bound(geometry),
            batcher: Batcher::start(
                plans.into_iter().map(|(_, plan)| plan).collect(),
                config.server.max_queue,
            )?,
            models: Mutex::new(LruCache::new(LOADED_MODELS)),
            loading: tokio::sync::Mutex::default(),
        })
    }

    /// The most bytes in a request.
    pub fn max_frame(&self) -> usize {
        frames::MAX_REQUEST_POSITIONS * self.shape.geometry.position_words() * 8
    }

    /// What each processor has done.
    pub fn work(&self) -> impl Iterator<Item = (&str, Work)> {
        self.meters.iter().map(|(name, meter)| (name.as_str(), meter.work()))
    }

    /// `file` gives the model's bytes. It is awaited only if the model has not been used lately.
    pub async fn evaluate(
        &self,
        (hash, file): (FileHash, impl Future<Output = Result<Vec<u8>>>),
        frame: &[u8],
        urgent: bool,
    ) -> Result<Vec<u8>> {
        let batch = frames::decode_positions(self.shape.geometry, frame).map_err(HttpError::bad_request)?;
        if batch.is_empty() {
            return Err(HttpError::bad_request("the request holds no position"));
        }
        let model = self.model(hash, file).await?;
        self.batcher.submit(HashedModel { hash, model }, batch, urgent)?.await
    }

    async fn model(&self, hash: FileHash, file: impl Future<Output = Result<Vec<u8>>>) -> Result<Arc<Model>> {
        let loaded = || self.models.lock().get(&hash).cloned();
        if let Some(model) = loaded() {
            return Ok(model);
        }
        let _loading = self.loading.lock().await;
        if let Some(model) = loaded() {
            return Ok(model);
        }
        let bytes = file.await?;
        let model =
            blocking(move || Model::from_bytes(&bytes).map(Arc::new).map_err(HttpError::bad_request)).await?;
        model.expect_within(&self.game, self.shape).map_err(HttpError::bad_request)?;
        self.models.lock().put(hash, model.clone());
        Ok(model)
    }
}
