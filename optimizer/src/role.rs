//! The optimizer's start: alone, as the chief of several ranks, or as one of the others.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::Result;
use spar_protocol::{
    Client, Cores, Endpoint, Session, Stop,
    api::{Hello, Job, Role, RunState, Status},
    memory::{self, Workload},
};
use spar_search::Registry;
use spar_torch::{Device, FastPathPolicy, Group, Launch, Target, TorchError};

use crate::{divergence::Backoff, follower, job::Trainer, team::Team};

/// The facts of the host. Everything else comes from the server.
#[derive(Clone, Debug)]
pub struct Options {
    /// Borrowed while there are steps to take.
    pub cores: Cores,
    /// Where to train.
    pub device: Device,
    /// What to try there, if it is a GPU.
    pub fast_paths: FastPathPolicy,
    /// This process's place among several ranks.
    pub launch: Option<Launch>,
    /// All that the process holds, if it has other roles too.
    pub shared_process: Option<Workload>,
}

/// Trains for a server until its run finishes or `stop` is set. Unsaved steps are published before it returns.
pub fn run(server: &Endpoint, options: &Options, registry: &Registry, stop: &Stop) -> Result<()> {
    let device = options.device.open(options.launch.as_ref().map_or(0, |launch| launch.local_rank.into()))?;
    let target = Target { device, policy: options.fast_paths };
    run_on(target, server, options, registry, stop).map_err(|error| {
        match error.downcast_ref::<TorchError>() {
            Some(cause) if device.is_cuda() => anyhow::anyhow!("{}", target.explain(cause)),
            _ => error,
        }
    })
}

fn run_on(
    target: Target,
    server: &Endpoint,
    options: &Options,
    registry: &Registry,
    stop: &Stop,
) -> Result<()> {
    let optimizer =
        Some(memory::Optimizer { threads: options.cores.total(), on_gpu: target.device.is_cuda() });
    let workload = options.shared_process.clone().unwrap_or(Workload { optimizer, ..Workload::idle()? });
    let train = |team: Option<&Team>, stop: &Stop| {
        let hello = Hello::new(Role::Optimizer, &target.to_string()).with_workload(workload.clone());
        let hello = Hello { ranks: team.map(|team| team.size() as u16), ..hello };
        Session::serve(server, hello, registry, stop, |session| {
            let mut backoff = Backoff::new(session.config.training.learning_rate);
            session.work_on(Job::Training, |job| {
                let trained = Trainer::resume(session, job, &backoff, &options.cores, team, target)?.run();
                let Some(divergence) = trained.as_ref().err().and_then(anyhow::Error::downcast_ref) else {
                    return trained;
                };
                session.count(|work| work.not_finite += 1);
                backoff.after(divergence, session.refresh()?.newest)
            })
        })
    };
    let Some(launch) = &options.launch else { return train(None, stop) };
    // Ranks that wait for one which never comes must still end with the run.
    let (client, asked) = (Client::impatient(server)?, Cell::new(Instant::now()));
    let has_finished = || {
        let finished = client.get("status").is_ok_and(|status: Status| status.state == RunState::Finished);
        asked.set(Instant::now());
        finished
    };
    let interrupt = || stop.is_set() || (asked.get().elapsed() > Duration::from_secs(1) && has_finished());
    let Some(group) = Group::join(launch, target.device, &interrupt)? else { return Ok(()) };
    tracing::info!("rank {} of {} is ready, on {target}", launch.rank, launch.size);
    if launch.rank == 0 {
        Team::lead(group, stop, |team, stop| train(Some(team), stop))
    } else {
        follower::follow(group, target, options.cores.total(), stop)
    }
}
