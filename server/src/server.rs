//! The server's life, for a synchronous caller: tokio stays inside.

use std::{
    fs::File,
    io::ErrorKind,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use axum::serve::ListenerExt;
use spar_protocol::{
    Cores, ServerUrl, Stop,
    api::{RunState, Status},
};
use tokio::{runtime::Runtime, sync::oneshot, task::JoinHandle};

use crate::{Plan, http, run::Run, run_dir::RunDir};

/// A running server.
pub struct Server {
    run: Arc<Run>,
    url: ServerUrl,
    close: oneshot::Sender<()>,
    serving: JoinHandle<std::io::Result<()>>,
    runtime: Runtime,
    _lock: File,
}

impl Server {
    /// Takes the run directory and the port, creates or resumes the run, and starts to serve.
    pub fn start(plan: Plan) -> Result<Self> {
        // A run in use is the better explanation than its port, and a taken port must not leave a new directory.
        let dir = RunDir::new(&plan.dir);
        let held = dir.is_served().then(|| dir.lock()).transpose()?;
        let listener = bind(plan.listen)?;
        let _lock = held.map_or_else(|| dir.lock(), Ok)?;
        let address = reachable(listener.local_addr()?).to_string();

        let threads = (Cores::new(None).total() / 4).clamp(1, 8);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("server")
            .enable_all()
            .build()?;
        let run = Arc::new(runtime.block_on(Run::open(plan, &address))?);
        runtime.block_on(run.export_champion())?;
        let (close, closed) = oneshot::channel();
        let routes = http::router(run.clone());
        let serving = runtime.spawn(async move {
            let listener =
                tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
            axum::serve(listener, routes).with_graceful_shutdown(async { closed.await.unwrap_or(()) }).await
        });
        let url = address.parse().map_err(|error: String| anyhow!(error))?;
        Ok(Self { run, url, close, serving, runtime, _lock })
    }

    /// Where a process on this host reaches it.
    pub fn url(&self) -> &ServerUrl {
        &self.url
    }

    /// The same as `GET /api/v1/status`.
    pub fn status(&self) -> Result<Status> {
        Ok(self.runtime.block_on(self.run.status())?)
    }

    /// Serves until `stop` is set or the run has finished, and then briefly until the workers have left: they may
    /// have been stopped at the same moment, and still have games and steps to save.
    pub fn wait(&self, stop: &Stop) {
        // Longer than the slowest heartbeat, and than a worker's pause between retries.
        const FAREWELL: Duration = Duration::from_secs(4);
        let mut ended = None;
        loop {
            let status = self.status().ok();
            if stop.is_set() || status.as_ref().is_some_and(|status| status.state == RunState::Finished) {
                let alone = status.is_none_or(|status| status.workers.is_empty());
                if alone || ended.get_or_insert_with(Instant::now).elapsed() > FAREWELL {
                    return;
                }
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Finishes the requests under way, and closes the database.
    pub fn shut_down(self) -> Result<()> {
        const GRACE: Duration = Duration::from_secs(3);
        let Self { run, close, serving, runtime, _lock, .. } = self;
        drop(close);
        let ended = runtime.block_on(async {
            // Nothing is acknowledged before it is on disk, so cutting off a slow client loses nothing.
            let _ = tokio::time::timeout(GRACE, serving).await;
            let ended = if run.is_out_of_time() { run.store.end().await } else { Ok(()) };
            let _ = tokio::time::timeout(GRACE, run.store.close()).await;
            ended
        });
        runtime.shutdown_timeout(GRACE);
        Ok(ended?)
    }
}

fn bind(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => {
            anyhow!("cannot listen on {address}: the port is in use; choose another with --listen")
        }
        _ => anyhow!("cannot listen on {address}: {error}"),
    })?;
    listener.set_nonblocking(true)?;
    if !address.ip().is_loopback() {
        tracing::warn!("anyone who can reach {address} can read and change this run");
    }
    Ok(listener)
}

/// "Every interface" is no address to connect to.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}
