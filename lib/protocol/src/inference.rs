//! Where a worker's positions are evaluated: on the server, or on its own CPU.

use std::{num::NonZero, sync::Arc};

use lru::LruCache;
use parking_lot::Mutex;
use spar_encoding::{Answers, Batch};
use spar_model::{Backend, CpuBackend, FileHash, Model};

use crate::{
    Client, ClientError, Session, Stop,
    api::{ApiError, Role},
    frames, interruptible,
    spread::Spread,
};

/// A match needs two models, and so does self-play while its games move to a new one.
const CACHED_MODELS: NonZero<usize> = NonZero::new(3).unwrap();

/// Evaluates batches under a named, immutable model. Each thread has its own.
pub trait Inference: Send {
    /// Replaces the contents of `answers`, blocking until they are there.
    fn evaluate(&mut self, model: FileHash, batch: &Batch, answers: &mut Answers) -> anyhow::Result<()>;
}

/// One fixed backend, whichever model is named.
impl Inference for Box<dyn Backend> {
    fn evaluate(&mut self, _: FileHash, batch: &Batch, answers: &mut Answers) -> anyhow::Result<()> {
        Ok(Backend::evaluate(&mut **self, batch, answers)?)
    }
}

/// The `--inference` flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
pub enum InferenceSite {
    /// Send positions to the server and its inference servers, which batch them onto their devices
    Server,
    /// Download the models, and run them on this host's CPU
    Local,
}

impl InferenceSite {
    /// What a worker calls its device in the status.
    pub fn device(self) -> String {
        match self {
            Self::Server => "server".into(),
            Self::Local => CpuBackend::best().to_string(),
        }
    }
}

/// Hands an [`Inference`] to each thread of a worker. Local ones share their downloads.
#[derive(Clone)]
pub struct Inferences {
    site: InferenceSite,
    role: Role,
    client: Client,
    spread: Spread,
    halt: Stop,
    models: Arc<Mutex<LruCache<FileHash, Arc<Model>>>>,
}

impl Inferences {
    /// The evaluator's requests go ahead of self-play's.
    pub fn new(session: &Session, site: InferenceSite, role: Role) -> Self {
        Self {
            site,
            role,
            client: session.client.clone(),
            spread: session.spread.clone(),
            halt: session.halt.clone(),
            models: Arc::new(Mutex::new(LruCache::new(CACHED_MODELS))),
        }
    }

    /// One for the calling thread.
    pub fn for_thread(&self) -> Box<dyn Inference> {
        match self.site {
            InferenceSite::Server => Box::new(Remote(self.clone())),
            InferenceSite::Local => {
                Box::new(Local { shared: self.clone(), backends: LruCache::new(CACHED_MODELS) })
            }
        }
    }

    fn download(&self, hash: FileHash) -> Result<Arc<Model>, ClientError> {
        let fetch =
            || Model::from_bytes(&self.client.get_file("models", hash)?).map_err(ClientError::unexpected);
        self.models.lock().try_get_or_insert(hash, || fetch().map(Arc::new)).cloned()
    }
}

struct Remote(Inferences);

impl Inference for Remote {
    fn evaluate(&mut self, model: FileHash, batch: &Batch, answers: &mut Answers) -> anyhow::Result<()> {
        let path = format!("models/{model}/evaluate?urgent={}", self.0.role == Role::Evaluator);
        let reply = self.0.spread.exchange_frames(&path, frames::encode_positions(batch))?;
        Ok(frames::decode_answers(batch, &reply, answers)?)
    }
}

struct Local {
    shared: Inferences,
    backends: LruCache<FileHash, Box<dyn Backend>>,
}

impl Inference for Local {
    fn evaluate(&mut self, model: FileHash, batch: &Batch, answers: &mut Answers) -> anyhow::Result<()> {
        let load = || self.shared.download(model).map(|model| CpuBackend::best().load(&model));
        let backend = self.backends.try_get_or_insert_mut(model, load)?;
        interruptible::evaluate(&mut **backend, batch, answers, &self.shared.halt)?;
        anyhow::ensure!(answers.is_finite(), ApiError::not_finite(model));
        Ok(())
    }
}
