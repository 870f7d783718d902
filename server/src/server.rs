//! The server's life, for a synchronous caller: tokio stays inside.

use std::{
    fs::File,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use spar_protocol::{
    Endpoint, Stop,
    api::{RunState, Status},
    memory::Workload,
};
use tokio::{runtime::Runtime, sync::oneshot, task::JoinHandle, time::timeout};

use crate::{
    Plan,
    error::Refusal,
    http::{self, GRACE, Serving},
    monitor,
    reach::reachable,
    resume,
    run::Run,
    run_dir::RunDir,
    upkeep,
};

/// A running server.
pub struct Server {
    run: Arc<Run>,
    url: Endpoint,
    serving: Serving,
    chores: Option<Chores>,
    runtime: Runtime,
    _lock: File,
}

/// What a server does by itself while its run trains.
struct Chores {
    upkeep: JoinHandle<()>,
    monitor: JoinHandle<()>,
    /// Dropping it has the monitor take a last look and end.
    close_monitor: oneshot::Sender<()>,
}

impl Server {
    /// Takes the run directory and the port, creates or resumes the run, and starts to serve.
    pub fn start(plan: Plan) -> Result<Self> {
        let mut server = Self::start_for_writing(plan)?;
        let (close_monitor, closing) = oneshot::channel();
        let upkeep = server.runtime.spawn(upkeep::keep(server.run.clone()));
        let monitor = server.runtime.spawn(monitor::watch(server.run.clone(), closing));
        server.chores = Some(Chores { upkeep, monitor, close_monitor });
        Ok(server)
    }

    /// The same for a tool that only writes to the run. It expects no workers, so it raises no alarms.
    pub fn start_for_writing(plan: Plan) -> Result<Self> {
        plan.expect_memory()?;
        // A run in use is the better explanation than its port, and a taken port must not leave a new directory.
        let dir = RunDir::new(&plan.dir);
        let held = dir.is_served().then(|| dir.lock()).transpose()?;
        let listener = http::bind(plan.reach.listen)?;
        let _lock = held.map_or_else(|| dir.lock(), Ok)?;
        let (reach, address) = (plan.reach.clone(), reachable(listener.local_addr()?));
        let url = reach.url(address)?;

        crate::expect_local_disk(&plan.dir).unwrap_or_else(|problem| tracing::warn!("{problem}"));
        let runtime = http::runtime()?;
        runtime.block_on(resume::prepare(&plan))?;
        let explain = |error: anyhow::Error| match error.downcast::<Refusal>() {
            Ok(refusal) => refusal.explain(dir.path()),
            Err(other) => other,
        };
        let run = Arc::new(runtime.block_on(Run::open(plan, &address.to_string())).map_err(explain)?);
        runtime.block_on(run.export_champion())?;
        let serving =
            Serving::start(&runtime, listener, http::router(run.clone(), reach.access(&run.id, &url)))?;
        Ok(Self { run, url, serving, chores: None, runtime, _lock })
    }

    /// Whether it cannot go on. [`shut_down`](Self::shut_down) then says why.
    pub fn has_failed(&self) -> bool {
        self.run.faults.fatal().is_some()
    }

    /// Where a process on this host reaches it, with the token.
    pub fn url(&self) -> &Endpoint {
        &self.url
    }

    /// All that its process holds.
    pub fn workload(&self) -> &Workload {
        &self.run.memory.workload
    }

    /// The same as `GET /api/v1/status`.
    pub fn status(&self) -> Result<Status> {
        self.runtime.block_on(self.run.status()).map_err(|error| error.explain(self.run.dir.path()))
    }

    /// Serves until it fails, `stop` is set or the run has finished, and then briefly until the workers have left: they may
    /// have been stopped at the same moment, and still have games and steps to save.
    pub fn wait(&self, stop: &Stop) {
        // Longer than the slowest heartbeat, and than a worker's pause between retries.
        const FAREWELL: Duration = Duration::from_secs(4);
        let mut ended = None;
        while !self.has_failed() {
            let summary = self.runtime.block_on(self.run.summary());
            if stop.is_set() || summary.is_ok_and(|summary| summary.state == RunState::Finished) {
                let alone = self.run.roster.live().is_empty();
                if alone || ended.get_or_insert_with(Instant::now).elapsed() > FAREWELL {
                    return;
                }
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Finishes the requests under way, and closes the database.
    pub fn shut_down(self) -> Result<()> {
        let Self { run, serving, chores, runtime, _lock, .. } = self;
        chores.iter().for_each(|chores| chores.upkeep.abort());
        let ended = runtime.block_on(async {
            serving.close().await;
            if let Some(Chores { monitor, close_monitor, .. }) = chores {
                drop(close_monitor);
                let _ = timeout(GRACE, monitor).await;
            }
            let ended = write_last(&run).await;
            let _ = timeout(GRACE, run.store.close()).await;
            ended
        });
        runtime.shutdown_timeout(GRACE);
        ended.map_err(|error| error.explain(run.dir.path()))
    }
}

async fn write_last(run: &Run) -> Result<(), Refusal> {
    run.faults.fatal().map_or(Ok(()), Err)?;
    run.expect_in_place()?;
    if run.is_out_of_time() {
        run.store.end().await?;
    }
    // What this misses, the next start writes.
    let _ = timeout(GRACE, run.tensorboard.catch_up(&run.store)).await;
    Ok(())
}
