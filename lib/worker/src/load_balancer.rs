//! Client-side load balancing: divides a worker's inference requests among the run's servers, and avoids those that fail.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use parking_lot::Mutex;
use spar_api::ErrorCode;

use crate::{Client, ClientError, Stop, client, round_robin::RoundRobin};

/// The wait before a request while every server is backing off.
const PAUSE_WITHOUT_SERVERS: Duration = Duration::from_millis(200);

/// The run's server and its inference servers. Clones share what is known of them.
#[derive(Clone)]
pub(crate) struct LoadBalancer {
    /// The run's own server.
    home: Client,
    halt: Stop,
    servers: Arc<Mutex<RoundRobin>>,
}

impl LoadBalancer {
    pub fn new(home: &Client, halt: &Stop) -> Self {
        let balancer = Self { home: home.clone(), halt: halt.clone(), servers: Arc::default() };
        balancer.set_inference_servers(Vec::new());
        balancer
    }

    /// Replaces the servers that are used besides the run's own.
    pub fn set_inference_servers(&self, addresses: Vec<String>) {
        let mut usable = Vec::new();
        for address in addresses {
            match self.home.at(&address) {
                Ok(_) => usable.push(address),
                Err(why) => tracing::warn!("not using {address}: {why}"),
            }
        }
        usable.push(self.home.server().to_string());
        self.servers.lock().set(&usable, Instant::now());
    }

    /// Posts a frame to one server after another, until one answers or the session halts.
    pub fn exchange_frames(&self, path: &str, frame: Vec<u8>) -> Result<Bytes, ClientError> {
        let frame = Bytes::from(frame);
        let mut timeout = self.home.timeout;
        loop {
            let mut servers = self.servers.lock();
            if servers.len() == 1 {
                drop(servers);
                return self.home.exchange_frames(path, frame);
            }
            let (address, is_ready) = servers.next(Instant::now());
            drop(servers);
            if !is_ready {
                self.halt.sleep(PAUSE_WITHOUT_SERVERS);
            }
            let mut client = self.home.at(&address).map_err(ClientError::Unexpected)?;
            client.timeout = timeout;
            let start = Instant::now();
            let error = match client.exchange_frames(path, frame.clone()) {
                Ok(reply) => {
                    self.servers.lock().record_success(&address, start.elapsed(), Instant::now());
                    return Ok(reply);
                }
                Err(error) => error,
            };
            if self.is_final(&error, &address) {
                return Err(error);
            }
            if self.halt.is_set() {
                return Err(ClientError::Unavailable(address));
            }
            if start.elapsed() >= timeout {
                timeout = client::doubled_timeout(timeout);
            }
            let is_new_outage = self.servers.lock().record_failure(&address, start.elapsed(), Instant::now());
            if is_new_outage {
                tracing::warn!("sending positions elsewhere than {address}: {error}");
            }
        }
    }

    /// Whether no other server should be tried after this error.
    fn is_final(&self, error: &ClientError, address: &str) -> bool {
        match error {
            ClientError::Unavailable(_) => false,
            // These are about the model, so every server would say the same.
            ClientError::Refused(refusal)
                if matches!(refusal.code, ErrorCode::Stale | ErrorCode::NotFinite) =>
            {
                true
            }
            // Another run's server may have taken an inference server's port, which must not end this worker.
            ClientError::Refused(_) | ClientError::Unexpected(_) => address == self.home.server().to_string(),
        }
    }
}
