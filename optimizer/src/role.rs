//! Starts the optimizer, alone or as one of several ranks, and restarts its training loop after a divergence.

use anyhow::Result;
use spar_api::{Hello, Job, Role};
use spar_device::{Device, FastPathPolicy, Launch, Target};
use spar_memory::Workload;
use spar_search::Registry;
use spar_worker::{Cores, Endpoint, Session, Stop};

use crate::{
    divergence::{Diverged, RateBackoff},
    libtorch::{self, ProcessGroup},
    training_loop::TrainingLoop,
};

/// The settings that belong to this host. The run's own come from the server.
#[derive(Clone, Debug)]
pub struct Options {
    /// The pool that training borrows cores from while it has steps to take.
    pub cores: Cores,
    /// Where to train.
    pub device: Device,
    /// Which optimisations to try, if the device is a GPU.
    pub fast_paths: FastPathPolicy,
    /// This process's place among several ranks.
    pub launch: Option<Launch>,
    /// What the whole process needs memory for, if it runs other roles too.
    pub shared_process: Option<Workload>,
}

/// Trains for a server until its run finishes or `stop` is set. Unsaved steps are published before it returns.
pub fn run(server: &Endpoint, options: &Options, registry: &Registry, stop: &Stop) -> Result<()> {
    let local_rank = options.launch.as_ref().map_or(0, |launch| launch.local_rank.into());
    let target = Target { device: libtorch::open(options.device, local_rank)?, policy: options.fast_paths };
    let threads = options.cores.total();
    let optimizer = Some(spar_memory::Optimizer { threads, on_gpu: target.device.is_cuda() });
    let workload = options.shared_process.clone().unwrap_or(Workload { optimizer, ..Workload::idle()? });
    let serve = |group: Option<&ProcessGroup>, stop: &Stop| {
        let hello = Hello::new(Role::Optimizer, &target.to_string()).with_workload(workload.clone());
        let hello = Hello { ranks: group.map(|group| group.size() as u16), ..hello };
        Session::serve(server, hello, registry, stop, |session| train(session, &options.cores, group, target))
    };
    let outcome = match &options.launch {
        None => serve(None, stop),
        Some(launch) => {
            libtorch::run_rank(launch, target, threads, server, stop, |group, stop| serve(Some(group), stop))
        }
    };
    outcome.map_err(|error| libtorch::with_advice(error, target))
}

/// Runs the training loop whenever this worker holds the lease.
fn train(session: &Session, cores: &Cores, group: Option<&ProcessGroup>, target: Target) -> Result<()> {
    // Before taking the lease, which an optimizer that can train may be waiting for.
    libtorch::expect_precision(session.config.training.precision)?;
    let mut backoff = RateBackoff::new(session.config.training.learning_rate);
    session.work_on(Job::Training, |job| {
        let Err(error) = TrainingLoop::resume(session, job, &backoff, cores, group, target)?.run() else {
            return Ok(());
        };
        let Some(divergence) = error.downcast_ref::<Diverged>() else { return Err(error) };
        session.count(|work| work.not_finite += 1);
        backoff.after(divergence, session.refresh()?.newest)
    })
}
