//! Where a worker's positions are evaluated: on the server, or on its own CPU.

use std::{num::NonZero, sync::Arc};

use lru::LruCache;
use parking_lot::Mutex;
use spar_encoding::{Batch, NetworkOutputs};
use spar_interpreter::cpu_backend;
use spar_model::{Backend, CpuBackend, FileHash, Inference, Model};

use crate::{Client, ClientError, Session, Stop, interruptible, load_balancer::LoadBalancer};
use spar_api::{ApiError, Role, frames};
use spar_config::InferenceSite;

/// A match needs two models, and so does self-play while its games move to a new one.
const CACHED_MODELS: NonZero<usize> = NonZero::new(3).unwrap();

/// Hands an [`Inference`] to each thread of a worker. Local ones share their downloads.
#[derive(Clone)]
pub struct Inferences {
    site: InferenceSite,
    role: Role,
    client: Client,
    balancer: LoadBalancer,
    halt: Stop,
    models: Arc<Mutex<LruCache<FileHash, Arc<Model>>>>,
}

impl Inferences {
    /// Inference at `site` for a worker of this role. A server gives an evaluator's requests priority.
    pub fn new(session: &Session, site: InferenceSite, role: Role) -> Self {
        Self {
            site,
            role,
            client: session.client.clone(),
            balancer: session.balancer.clone(),
            halt: session.halt.clone(),
            models: Arc::new(Mutex::new(LruCache::new(CACHED_MODELS))),
        }
    }

    /// An [`Inference`] for the calling thread's own use.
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
    fn evaluate(
        &mut self,
        model: FileHash,
        batch: &Batch,
        outputs: &mut NetworkOutputs,
    ) -> anyhow::Result<()> {
        let path = format!("models/{model}/evaluate?urgent={}", self.0.role == Role::Evaluator);
        let reply = self.0.balancer.exchange_frames(&path, frames::encode_positions(batch))?;
        Ok(frames::decode_outputs(batch, &reply, outputs)?)
    }
}

struct Local {
    shared: Inferences,
    backends: LruCache<FileHash, Box<dyn Backend>>,
}

impl Inference for Local {
    fn evaluate(
        &mut self,
        model: FileHash,
        batch: &Batch,
        outputs: &mut NetworkOutputs,
    ) -> anyhow::Result<()> {
        let load = || self.shared.download(model).map(|model| cpu_backend(CpuBackend::best(), &model));
        let backend = self.backends.try_get_or_insert_mut(model, load)?;
        interruptible::evaluate(&mut **backend, batch, outputs, &self.shared.halt)?;
        anyhow::ensure!(outputs.is_finite(), ApiError::not_finite(model));
        Ok(())
    }
}
