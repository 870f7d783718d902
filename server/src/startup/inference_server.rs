//! A server that holds no run. It joins one as a worker, downloads its models, and answers other workers' positions.

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use axum::{
    Router,
    body::Bytes,
    extract::{Path, Query, State},
    routing::{get, post},
};
use spar_api::{ErrorCode, Hello, Role, Work};
use spar_config::ConfigError;
use spar_model::FileHash;
use spar_search::Registry;
use spar_worker::{Client, ClientError, Endpoint, Session, Stop, address_facing};

use super::listen::reachable;
use crate::{
    error::{HttpError, Result, blocking},
    http::{self, AccessPolicy, PriorityQuery, Serving},
    inference::{InferenceService, processors::Processors},
};

/// The settings of a server that only evaluates positions for another server's run.
#[derive(Clone, Debug)]
pub struct InferenceServer {
    /// What runs the networks.
    pub processors: Processors,
    /// Where to listen.
    pub listen: SocketAddr,
    /// The names under which a proxy serves it.
    pub allowed_hosts: Vec<String>,
    /// Where workers reach it, unless that is where it listens.
    pub advertise: Option<Endpoint>,
}

struct Joined {
    home: Client,
    inference: InferenceService,
}

impl InferenceServer {
    /// Serves until the run at `home` finishes or `stop` is set. It takes the same token as that run's server.
    pub fn run(&self, home: &Endpoint, registry: &Registry, stop: &Stop) -> anyhow::Result<()> {
        if home.token().is_none() && !(self.listen.ip().is_loopback() && self.allowed_hosts.is_empty()) {
            let problem =
                "a server that other hosts can reach needs the run's token, in SPAR_TOKEN or --token-file";
            return Err(ConfigError::new("--join", problem).into());
        }
        if self.advertise.as_ref().is_some_and(Endpoint::is_https) != home.is_https() {
            let problem = "it must be an https address if --join is one, and only then";
            return Err(ConfigError::new("--advertise", problem).into());
        }
        if self.listen.ip().is_loopback() && self.advertise.is_none() && is_loopback(home) == Some(false) {
            let problem =
                "other hosts cannot reach a loopback address; give one such as 0.0.0.0:7728, or --advertise";
            return Err(ConfigError::new("--listen", problem).into());
        }
        let listener = http::bind(self.listen)?;
        let Some(address) = self.address(listener.local_addr()?, home, stop) else { return Ok(()) };
        tracing::info!("answering positions for {home} at {address}, on {}", self.processors);
        if self.may_have_remote_workers(home)
            && address.parse().is_ok_and(|own| is_loopback(&own) == Some(true))
        {
            tracing::warn!(
                "workers on other hosts cannot reach {address}, which is a loopback address; if there are any, \
                 listen on one such as 0.0.0.0:7728, and give --advertise this host's address as they know it"
            );
        }
        let hello =
            Hello { address: Some(address), ..Hello::new(Role::Inference, &self.processors.to_string()) };
        Session::serve(home, hello.with_workload(self.processors.workload()?), registry, stop, |session| {
            self.serve(session, &listener)
        })
    }

    /// Whether workers may join from hosts to which loopback means another machine.
    fn may_have_remote_workers(&self, home: &Endpoint) -> bool {
        match self.advertise {
            // Tunnels put both servers on every host's loopback.
            Some(_) => is_loopback(home) == Some(false),
            // A run without a token listens on loopback alone.
            None => home.token().is_some(),
        }
    }

    /// The URL to give to workers. A wildcard address is of no use to them, so it then waits for a route to `home`,
    /// and takes that interface's address. None if it was stopped meanwhile.
    fn address(&self, mut own: SocketAddr, home: &Endpoint, stop: &Stop) -> Option<String> {
        let mut warned = false;
        while own.ip().is_unspecified() && self.advertise.is_none() {
            let peers = home.addresses().unwrap_or_default().into_iter();
            match peers
                .filter(|peer| peer.is_ipv4() || own.is_ipv6())
                .find_map(|peer| address_facing(peer).ok())
            {
                Some(ip) => own.set_ip(ip),
                None if stop.sleep(Duration::from_secs(1)) => return None,
                None if warned => {}
                None => {
                    tracing::warn!("waiting for a route to {home}");
                    warned = true;
                }
            }
        }
        Some(self.advertise.as_ref().map_or_else(|| format!("http://{own}"), Endpoint::to_string))
    }

    fn serve(&self, session: &Session, listener: &TcpListener) -> anyhow::Result<()> {
        let joined = Arc::new(Joined {
            home: session.client.clone(),
            inference: InferenceService::start(
                &session.config,
                session.game.rules.geometry,
                &self.processors,
            )?,
        });
        let access = AccessPolicy {
            run: session.run.clone(),
            token: session.client.server().token().cloned(),
            is_loopback: self.listen.ip().is_loopback(),
            allowed_hosts: self.allowed_hosts.clone(),
        };
        let routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/api/v1/models/{hash}/evaluate", post(evaluate))
            .with_state(joined.clone());
        let runtime = http::runtime()?;
        let max_frame = joined.inference.max_frame();
        let routes = http::guarded(routes, access, move |_| max_frame);
        let serving = Serving::start(&runtime, listener.try_clone()?, routes).context("cannot serve")?;
        let mut counted = Work::default();
        while !session.halt.sleep(Duration::from_millis(100)) {
            let done = joined.inference.work().fold(Work::default(), |sum, (_, own)| sum + own);
            session.count(|work| *work = *work + (done - counted));
            counted = done;
        }
        runtime.block_on(serving.close());
        runtime.shutdown_timeout(http::GRACE);
        Ok(())
    }
}

/// Whether a server's address is a loopback or wildcard one. None if its name does not resolve.
fn is_loopback(server: &Endpoint) -> Option<bool> {
    let addresses = server.addresses().ok()?;
    Some(addresses.into_iter().any(|address| reachable(address).ip().is_loopback()))
}

async fn evaluate(
    State(joined): State<Arc<Joined>>,
    Path(hash): Path<FileHash>,
    Query(priority): Query<PriorityQuery>,
    body: Bytes,
) -> Result<Vec<u8>> {
    let home = joined.home.clone();
    let download = blocking(move || match home.get_file("models", hash) {
        Ok(bytes) => Ok(bytes.into()),
        Err(ClientError::Refused(error)) => Err(HttpError(error)),
        Err(error) => {
            Err(HttpError::new(ErrorCode::Overloaded, format!("cannot download the model: {error}")))
        }
    });
    // A task of its own, so that a download which outlasts the worker's timeout is not thrown away.
    let answering =
        tokio::spawn(
            async move { joined.inference.evaluate((hash, download), &body, priority.urgent).await },
        );
    answering.await.map_err(HttpError::internal)?
}
