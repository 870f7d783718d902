//! What the server's own memory allows: which settings fit, and how far the network may grow.

use parking_lot::Mutex;
use spar_memory::{Demand, Workload};
use spar_model::Shape;
use spar_run::{RunDir, RunPlan};

use super::{state::ActiveConfig, view::RunView};

pub(super) struct ServerMemory {
    pub workload: Workload,
    /// The largest network that an optimizer may have, from before the limits on growth were lowered.
    pub earlier_network: Option<Shape>,
    cap: Mutex<Option<CachedCap>>,
}

/// Every heartbeat asks for the cap on weights, which depends only on the other two fields.
#[derive(Clone, Copy)]
struct CachedCap {
    revision: u32,
    is_serving: bool,
    weights: Option<u64>,
}

impl ServerMemory {
    pub fn new(plan: &RunPlan, workload: Workload) -> Self {
        let earlier_limit =
            plan.previous.as_ref().map(|config| config.largest_shape(plan.game.rules.geometry));
        let earlier_network =
            earlier_limit.into_iter().chain(RunDir::new(&plan.dir).network()).reduce(Shape::covering);
        Self { workload, earlier_network, cap: Mutex::default() }
    }

    /// The weights of the largest network that this process can hold, if the run's could outgrow that.
    /// `is_serving` says whether any worker has sent it positions; until then its batcher loads no model.
    pub fn max_weights(&self, run: &RunView, active: &ActiveConfig, is_serving: bool) -> Option<u64> {
        let mut cap = self.cap.lock();
        if let Some(cached) = *cap
            && cached.revision == active.revision
            && cached.is_serving == is_serving
        {
            return cached.weights;
        }
        let mut workload = self.workload.clone();
        if !is_serving {
            workload.cpu_lanes = 0;
        }
        let caps = workload.caps(Demand::new(&active.config, run.game(), run.dir().network()));
        caps.tune_allocator();
        *cap = Some(CachedCap { revision: active.revision, is_serving, weights: caps.weights });
        caps.weights
    }
}
