//! Starts and stops a run's server, for a synchronous caller: tokio stays inside.

use std::{
    fs::File,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use spar_api::{RunState, Status};
use spar_memory::Workload;
use spar_run::RunDir;
use spar_worker::{Endpoint, Stop};
use tokio::{runtime::Runtime, sync::oneshot, task::JoinHandle, time::timeout};

use super::{listen::reachable, plan::Plan};
use crate::{
    error::HttpError,
    http::{self, GRACE, Serving},
    maintenance, monitor,
    run::{LiveRun, ServedRun, TimeLimit},
};

/// A running server.
pub struct Server {
    run: Arc<LiveRun>,
    url: Endpoint,
    serving: Serving,
    tasks: BackgroundTasks,
    runtime: Runtime,
    _lock: File,
}

/// What a server does besides answering requests.
struct BackgroundTasks {
    maintenance: JoinHandle<()>,
    monitor: JoinHandle<()>,
    /// Dropping it has the monitor take a last look and end.
    close_monitor: oneshot::Sender<()>,
}

impl Server {
    /// Takes the run directory and the port, creates or resumes the run, and starts to serve.
    pub fn start(plan: Plan) -> Result<Self> {
        plan.expect_memory()?;
        let Plan { run: plan, processors, workload, listen, time } = plan;
        // If the run is in use, that is a better error than its port being taken, so the lock comes first. Otherwise the
        // port comes first, because locking creates the directory, and a taken port must not leave a new one behind.
        let dir = RunDir::new(&plan.dir);
        let held = if dir.is_served() { Some(dir.lock()?) } else { None };
        let listener = http::bind(listen.listen)?;
        let _lock = held.map_or_else(|| dir.lock(), Ok)?;
        let address = reachable(listener.local_addr()?);
        let url = listen.url(address)?;

        let runtime = http::runtime()?;
        let time_limit = time.map(|(start, time)| TimeLimit::new(start, time));
        let run =
            runtime.block_on(LiveRun::open(plan, &processors, workload, time_limit, &address.to_string()))?;
        let run = Arc::new(run);
        let routes = http::router(ServedRun::Live(run.clone()), listen.access(run.view().id(), &url));
        let serving = Serving::start(&runtime, listener, routes)?;

        let (close_monitor, closing) = oneshot::channel();
        let tasks = BackgroundTasks {
            maintenance: runtime.spawn(maintenance::maintain(run.clone())),
            monitor: runtime.spawn(monitor::watch(run.clone(), closing)),
            close_monitor,
        };
        Ok(Self { run, url, serving, tasks, runtime, _lock })
    }

    /// Whether it cannot go on. [`shut_down`](Self::shut_down) then says why, unless a user's Python code has failed.
    pub fn has_failed(&self) -> bool {
        self.run.faults().fatal().is_some()
            || spar_interpreter::get().is_some_and(|python| python.has_failed())
    }

    /// Where a process on this host reaches it, with the token.
    pub fn url(&self) -> &Endpoint {
        &self.url
    }

    /// All that its process holds in memory.
    pub fn workload(&self) -> &Workload {
        self.run.workload()
    }

    /// The same as `GET /api/v1/status`.
    pub fn status(&self) -> Result<Status> {
        self.runtime.block_on(self.run.status()).map_err(|error| error.explain(self.run.dir().path()))
    }

    /// Serves until it fails, `stop` is set or the run has finished, and then briefly until the workers have left: they may
    /// have been stopped at the same moment, and still have games and steps to save.
    pub fn wait(&self, stop: &Stop) {
        // Longer than the slowest heartbeat, and than a worker's pause between retries.
        const LINGER: Duration = Duration::from_secs(4);
        let mut ended = None;
        while !self.has_failed() {
            let summary = self.runtime.block_on(self.run.summary());
            if stop.is_set() || summary.is_ok_and(|summary| summary.state == RunState::Finished) {
                let alone = self.run.workers().live().is_empty();
                if alone || ended.get_or_insert_with(Instant::now).elapsed() > LINGER {
                    return;
                }
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Finishes the requests under way, and finalizes the database.
    pub fn shut_down(self) -> Result<()> {
        let Self { run, serving, tasks, runtime, _lock, .. } = self;
        tasks.maintenance.abort();
        let ended = runtime.block_on(async {
            serving.close().await;
            drop(tasks.close_monitor);
            let _ = timeout(GRACE, tasks.monitor).await;
            let ended = write_last(&run).await;
            let _ = timeout(GRACE, run.store().close()).await;
            ended
        });
        runtime.shutdown_timeout(GRACE);
        ended.map_err(|error| error.explain(run.dir().path()))
    }
}

async fn write_last(run: &LiveRun) -> Result<(), HttpError> {
    if let Some(fault) = run.faults().fatal() {
        return Err(fault);
    }
    run.expect_in_place()?;
    if run.is_out_of_time() {
        run.store().end().await?;
    }
    // What this misses, the next start writes.
    let _ = timeout(GRACE, run.export_tensorboard()).await;
    Ok(())
}
