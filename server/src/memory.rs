//! Holds a run's settings, and its network's growth, against the memory of the server and of its workers.

use std::fs::File;

use parking_lot::Mutex;
use spar_model::Shape;
use spar_protocol::{
    Config, Cores,
    config::ConfigError,
    memory::{Demand, Strictness, Workload},
};

use crate::{
    LANES_PER_GPU, Plan, Processor, Processors,
    error::Refusal,
    run::{InForce, Run},
    run_dir::{Folder, RunDir},
};

impl Processors {
    /// This process as a batcher on these processors.
    pub fn workload(&self) -> Result<Workload, ConfigError> {
        let mut workload = Workload::idle()?;
        for processor in self.iter() {
            match processor {
                Processor::Cpu => workload.cpu_lanes += Cores::new(None).total(),
                Processor::Torch(_) => workload.gpu_lanes += LANES_PER_GPU,
                Processor::Null => {}
            }
        }
        Ok(workload)
    }
}

impl RunDir {
    /// The network that training goes on with, once the run has one. Damaged files are passed over.
    pub fn network(&self) -> Option<Shape> {
        let declared = |folder, hash| Shape::declared_by(File::open(self.file(folder, hash)).ok()?);
        let checkpoints = self.list(Folder::Checkpoints).into_iter();
        checkpoints.filter_map(|hash| declared(Folder::Checkpoints, hash)).reduce(Shape::covering).or_else(
            || {
                let written = |&hash: &_| self.written_at(Folder::Models, hash);
                declared(Folder::Models, self.list(Folder::Models).into_iter().max_by_key(written)?)
            },
        )
    }
}

impl Plan {
    /// Fails if this process could not hold the run.
    pub fn expect_memory(&self) -> Result<(), ConfigError> {
        // A run that has never trained has not shown that its settings can fit.
        Ok(match self.previous.as_ref().filter(|_| self.has_trained) {
            Some(previous) => self.workload.expect_room_for_change(previous, self.demand()),
            None => self.workload.expect_room(self.demand(), Strictness::Peak),
        }?)
    }

    /// What it needs to start, and what it may take.
    pub fn describe_memory(&self) -> Option<String> {
        self.workload.describe(self.demand())
    }

    fn demand(&self) -> Demand<'_> {
        let stored = self.previous.as_ref().and_then(|_| RunDir::new(&self.dir).network());
        Demand::new(&self.config, &self.game, stored)
    }
}

/// What a server knows of its own memory.
#[derive(Default)]
pub(crate) struct OwnMemory {
    pub workload: Workload,
    /// The largest network that an optimizer may have, from before the limits on growth were lowered.
    pub earlier_network: Option<Shape>,
    cap: Mutex<Option<KnownCap>>,
}

/// Every heartbeat asks for the cap, which changes only with these two.
#[derive(Clone, Copy)]
struct KnownCap {
    revision: u32,
    is_serving: bool,
    weights: Option<u64>,
}

impl OwnMemory {
    pub fn new(plan: &Plan) -> Self {
        let earlier_limit =
            plan.previous.as_ref().map(|config| config.largest_shape(plan.game.rules.geometry));
        let earlier_network =
            earlier_limit.into_iter().chain(RunDir::new(&plan.dir).network()).reduce(Shape::covering);
        Self { workload: plan.workload.clone(), earlier_network, cap: Mutex::default() }
    }
}

impl Run {
    /// Fails if the server or a connected worker could not hold the run under another config.
    pub fn expect_memory(&self, before: &Config, after: &Config) -> Result<(), Refusal> {
        let demand = Demand::new(after, &self.game, self.dir.network());
        let own = ("the server's process".to_owned(), self.memory.workload.clone());
        for (name, workload) in [own].into_iter().chain(self.roster.workloads()) {
            workload.expect_room_for_change(before, demand).map_err(|shortage| {
                Refusal::bad_request(format!("the change does not fit in {name}: {shortage}"))
            })?;
        }
        Ok(())
    }

    /// The weights of the largest network that the server and its workers can all hold, if the run's could outgrow it.
    pub fn max_weights(&self, InForce { config, revision, .. }: &InForce) -> Option<u64> {
        // Where the workers run their networks themselves, the lanes never load a model.
        let is_serving = self.inference.work().any(|(_, work)| work.requests > 0);
        let mut cap = self.memory.cap.lock();
        cap.take_if(|known| (known.revision, known.is_serving) != (*revision, is_serving));
        let known = cap.get_or_insert_with(|| {
            let mut workload = self.memory.workload.clone();
            if !is_serving {
                workload.cpu_lanes = 0;
            }
            let caps = workload.caps(Demand::new(config, &self.game, self.dir.network()));
            caps.tune_allocator();
            KnownCap { revision: *revision, is_serving, weights: caps.weights }
        });
        known.weights.into_iter().chain(self.roster.max_weights()).min()
    }
}
