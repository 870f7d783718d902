//! The server's life, for a synchronous caller: tokio stays inside.

use std::{
    fs::File,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use spar_protocol::{
    Endpoint, Stop, Token,
    api::{RunState, Status},
};
use tokio::{runtime::Runtime, task::JoinHandle};

use crate::{
    Plan, TokenSource,
    http::{self, Access, GRACE, Serving},
    run::Run,
    run_dir::RunDir,
    upkeep,
};

/// A running server.
pub struct Server {
    run: Arc<Run>,
    url: Endpoint,
    serving: Serving,
    upkeep: JoinHandle<()>,
    runtime: Runtime,
    _lock: File,
}

impl Server {
    /// Takes the run directory and the port, creates or resumes the run, and starts to serve.
    pub fn start(plan: Plan) -> Result<Self> {
        // A run in use is the better explanation than its port, and a taken port must not leave a new directory.
        let dir = RunDir::new(&plan.dir);
        let held = dir.is_served().then(|| dir.lock()).transpose()?;
        let listener = http::bind(plan.listen)?;
        let _lock = held.map_or_else(|| dir.lock(), Ok)?;
        let address = reachable(listener.local_addr()?).to_string();
        let token = match &plan.token {
            TokenSource::None => None,
            TokenSource::Given(token) => Some(token.clone()),
            TokenSource::File(path) => {
                let token = Token::read_or_create(path)?;
                tracing::info!("workers need the token in {}, as SPAR_TOKEN or --token-file", path.display());
                Some(token)
            }
        };
        let url = address.parse::<Endpoint>().map_err(|error| anyhow!(error))?.with_token(token.clone());
        let (is_loopback, allowed_hosts) = (plan.listen.ip().is_loopback(), plan.allowed_hosts.clone());

        let runtime = http::runtime()?;
        let run = Arc::new(runtime.block_on(Run::open(plan, &address))?);
        runtime.block_on(run.export_champion())?;
        let access = Access { run: run.id.clone(), token, is_loopback, allowed_hosts };
        let serving = Serving::start(&runtime, listener, http::router(run.clone(), access))?;
        Ok(Self { upkeep: runtime.spawn(upkeep::keep(run.clone())), run, url, serving, runtime, _lock })
    }

    /// Where a process on this host reaches it, with the token.
    pub fn url(&self) -> &Endpoint {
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
        let Self { run, serving, upkeep, runtime, _lock, .. } = self;
        upkeep.abort();
        let ended = runtime.block_on(async {
            serving.close().await;
            let ended = if run.is_out_of_time() { run.store.end().await } else { Ok(()) };
            let _ = tokio::time::timeout(GRACE, run.store.close()).await;
            ended
        });
        runtime.shutdown_timeout(GRACE);
        Ok(ended?)
    }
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
