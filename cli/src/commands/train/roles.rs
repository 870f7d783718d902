//! Runs the server and the three workers in one process. They talk over loopback, just as separate ones do.
//! Self-play that runs Python code gets a process for each core.

use std::{panic, thread, time::Duration};

use anyhow::{Context, Result};
use spar_api::{RunState, Status};
use spar_config::{ConfigError, InferenceSite};
use spar_device::Target;
use spar_evaluator::LadderArgs;
use spar_memory::Workload;
use spar_search::Registry;
use spar_selfplay::processes;
use spar_server::{Plan, Processor, Processors, Server};
use spar_worker::{Cores, Stop};

/// Where the workers' networks run, and where the optimizer trains.
fn placement(processor: Processor) -> (InferenceSite, Target) {
    match processor {
        Processor::Torch(target) => (InferenceSite::Server, target),
        // Each thread runs the network itself, and saves the round trip.
        Processor::Cpu | Processor::Null => (InferenceSite::Local, Target::CPU),
    }
}

/// All four roles, which share this process's memory.
pub fn workload(processors: &Processors, cores: &Cores) -> Result<Workload, ConfigError> {
    let (inference, target) = placement(processors.first());
    let threads = cores.total();
    let batcher = if inference == InferenceSite::Server { processors.workload()? } else { Workload::idle()? };
    Ok(Workload {
        stores_run: true,
        selfplay: Some(spar_memory::SelfPlay { threads, games_per_thread: None, inference }),
        optimizer: Some(spar_memory::Optimizer { threads, on_gpu: target.device.is_cuda() }),
        evaluator: Some(inference),
        ..batcher
    })
}

/// Works until the run finishes, `stop` is set or a role fails, showing `watch` the status all the while.
pub fn run(
    server: &Server,
    plan: &Plan,
    cores: &Cores,
    ladder: &LadderArgs,
    registry: &Registry,
    stop: &Stop,
    mut watch: impl FnMut(&Status),
) -> Result<()> {
    let (inference, target) = placement(plan.processors.first());
    let url = server.url();
    let stop = &stop.child();
    let selfplay = spar_selfplay::Options {
        cores: cores.clone(),
        inference,
        games_per_thread: None,
        shared_process: Some(server.workload().clone()),
    };
    let optimizer = spar_optimizer::Options {
        cores: cores.clone(),
        device: target.device.into(),
        fast_paths: target.policy,
        launch: None,
        shared_process: Some(server.workload().clone()),
    };
    let evaluator = spar_evaluator::Options {
        cores: cores.clone(),
        inference,
        ladder: ladder.clone(),
        shared_process: Some(server.workload().clone()),
    };
    let config = &plan.run.config;
    let play = || {
        if processes::are_needed(config, &selfplay) {
            processes::run(url, &selfplay, config, stop)
        } else {
            spar_selfplay::run(url, &selfplay, registry, stop)
        }
    };
    let roles: [(&str, &(dyn Fn() -> Result<()> + Sync)); 3] = [
        ("selfplay", &play),
        ("optimizer", &|| spar_optimizer::run(url, &optimizer, registry, stop)),
        ("evaluator", &|| spar_evaluator::run(url, &evaluator, registry, stop)),
    ];
    thread::scope(|scope| {
        let stop_all = stop.on_drop();
        let mut threads = Vec::new();
        for (name, role) in roles {
            threads.push(thread::Builder::new().name(name.into()).spawn_scoped(scope, move || {
                // A role returns only at the run's end or on a failure, and either is the end for the others too.
                let _stop_all = stop.on_drop();
                role().with_context(|| format!("the {name} role failed"))
            })?);
        }
        while !stop.sleep(Duration::from_millis(200)) && !server.has_failed() {
            match server.status() {
                Ok(status) if status.state == RunState::Finished => break,
                Ok(status) => watch(&status),
                Err(error) => tracing::warn!("{error:#}"),
            }
        }
        drop(stop_all);
        for thread in threads {
            thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
        }
        Ok(())
    })
}
