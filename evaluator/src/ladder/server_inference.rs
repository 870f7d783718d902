//! Batches the leaves of the ladder's games, and has the server evaluate them.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use spar_api::Role;
use spar_config::InferenceSite;
use spar_encoding::{Batch, NetworkOutputs};
use spar_engine::LeafBatcher;
use spar_model::{BackendError, HashedModel, Inference, ModelRunner};
use spar_worker::{Inferences, Session};

/// A request that takes longer than this has been waiting for an unreachable server.
const LONGEST_REQUEST: Duration = Duration::from_secs(1);

pub(super) struct ServerInference {
    pub batcher: LeafBatcher,
    outage_time: Arc<Mutex<Duration>>,
}

impl ServerInference {
    pub fn start(session: &Session) -> io::Result<Self> {
        let outage_time = Arc::default();
        let inference = Inferences::new(session, InferenceSite::Server, Role::Evaluator).for_thread();
        let runner = ServerRunner { inference, outage_time: Arc::clone(&outage_time) };
        Ok(Self { batcher: LeafBatcher::start(|| runner)?, outage_time })
    }

    /// The time lost to an unreachable server since the last call. It must not count against `ladder.time_share`.
    pub fn take_outage_time(&self) -> Duration {
        std::mem::take(&mut self.outage_time.lock())
    }
}

struct ServerRunner {
    inference: Box<dyn Inference>,
    outage_time: Arc<Mutex<Duration>>,
}

impl ModelRunner for ServerRunner {
    fn evaluate(
        &mut self,
        model: &HashedModel,
        batch: &Batch,
        outputs: &mut NetworkOutputs,
    ) -> Result<(), BackendError> {
        let start = Instant::now();
        let outcome = self.inference.evaluate(model.hash, batch, outputs);
        *self.outage_time.lock() += start.elapsed().saturating_sub(LONGEST_REQUEST);
        outcome.map_err(|error| BackendError(format!("{error:#}")))
    }
}
