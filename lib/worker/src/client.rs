//! The HTTP client. The routes that workers use are idempotent, so it retries with backoff until the server is back.
//! A command such as a rollback is not, and needs [`Client::impatient`].

use std::{
    error::Error,
    fmt,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use reqwest::{Method, StatusCode, blocking::RequestBuilder, redirect};
use serde::{Serialize, de::DeserializeOwned};
use spar_model::FileHash;

use crate::{Endpoint, Stop};
use spar_api::{ApiError, ErrorCode, PROTOCOL_HEADER, ProtocolVersion, RUN_HEADER};

/// The timeout of a request's first attempt.
const FIRST_TIMEOUT: Duration = Duration::from_secs(10);
/// Once the client is told to stop, an attempt with a longer timeout than the first gets only this much more time.
const LAST_WAIT: Duration = Duration::from_secs(3);
/// The pauses between attempts, which double.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(5))
    .with_max_delay(Duration::from_secs(1))
    .without_max_times();
/// The user is told that the server is away once the pauses have grown this long.
const WARNING_PAUSE: Duration = Duration::from_millis(500);

/// Why a request gave no result.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The server gave no good answer before the client was told to stop.
    #[error("no answer from {0}")]
    Unavailable(String),
    /// The server understood and said no. Repeating will not help.
    #[error("{}{}", if .0.code == ErrorCode::Unauthorized { "" } else { "the server refused: " }, .0)]
    Refused(ApiError),
    /// Whatever answered is not a working spar server.
    #[error("unexpected answer from the server: {0}")]
    Unexpected(String),
}

impl ClientError {
    /// Whether the job has passed to someone else, and should be claimed afresh.
    pub fn is_stale(&self) -> bool {
        matches!(self, Self::Refused(ApiError { code: ErrorCode::Stale, .. }))
    }

    pub(crate) fn unexpected(cause: impl fmt::Display) -> Self {
        Self::Unexpected(cause.to_string())
    }
}

/// A connection pool to one server. Paths are relative to `/api/v1/`.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::blocking::Client,
    server: Endpoint,
    run: Option<String>,
    stop: Stop,
    retries: bool,
    /// The timeout of a request's first attempt.
    pub(crate) timeout: Duration,
}

impl Client {
    /// A client that retries until `stop` is set. After that, each request still gets one attempt.
    pub fn new(server: &Endpoint, stop: &Stop) -> Result<Self, ClientError> {
        // This fails only if a provider is installed already.
        #[allow(deprecated, reason = "the post-quantum provider would add minutes to every build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::blocking::Client::builder()
            // A proxy in the environment is meant for the internet, and would swallow loopback traffic.
            .no_proxy()
            .redirect(redirect::Policy::none())
            // This includes looking the name up, and glibc waits five seconds for a name server that is silent.
            .connect_timeout(Duration::from_secs(7))
            // Sooner than the server closes an idle connection.
            .pool_idle_timeout(Duration::from_secs(5));
        // Plain HTTP must work on a host that has no certificates.
        let http = if server.is_https() { http } else { http.tls_certs_only([]) };
        let http = http
            .build()
            .map_err(|error| ClientError::Unavailable(format!("{server}: {}", root_cause(&error))))?;
        Ok(Self {
            http,
            server: server.clone(),
            run: None,
            stop: stop.clone(),
            retries: true,
            timeout: FIRST_TIMEOUT,
        })
    }

    /// A client that tries each request once.
    pub fn impatient(server: &Endpoint) -> Result<Self, ClientError> {
        Ok(Self { retries: false, ..Self::new(server, &Stop::default())? })
    }

    /// The server that it talks to.
    pub fn server(&self) -> &Endpoint {
        &self.server
    }

    /// A client for another server of the same run, which tries each request once.
    pub(crate) fn at(&self, address: &str) -> Result<Self, String> {
        let server = address.parse::<Endpoint>()?.with_token(self.server.token().cloned());
        if server.is_https() != self.server.is_https() {
            return Err(format!("it must use the same one of HTTP and HTTPS as {}", self.server));
        }
        Ok(Self { server, retries: false, ..self.clone() })
    }

    pub(crate) fn for_run(self, run: &str, stop: &Stop) -> Self {
        Self { run: Some(run.to_owned()), stop: stop.clone(), ..self }
    }

    /// Gets JSON.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ClientError> {
        parse(&self.get_bytes(path)?)
    }

    /// Gets a frame.
    pub fn get_bytes(&self, path: &str) -> Result<Bytes, ClientError> {
        self.send(Method::GET, path, 0, |request| request)
    }

    /// Downloads `models/<hash>` or `checkpoints/<hash>`, and checks the hash.
    pub fn get_file(&self, folder: &str, hash: FileHash) -> Result<Bytes, ClientError> {
        let bytes = self.get_bytes(&format!("{folder}/{hash}"))?;
        if FileHash::of(&bytes) != hash {
            return Err(ClientError::Unexpected(format!("{folder}/{hash} does not match its hash")));
        }
        Ok(bytes)
    }

    /// Posts JSON, and gets JSON.
    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, ClientError> {
        parse(&self.send(Method::POST, path, 0, |request| request.json(body))?)
    }

    /// Posts a frame, and gets JSON.
    pub fn post_frame<T: DeserializeOwned>(&self, path: &str, frame: Vec<u8>) -> Result<T, ClientError> {
        parse(&self.exchange_frames(path, frame)?)
    }

    /// Posts a frame, and gets a frame.
    pub fn exchange_frames(&self, path: &str, frame: impl Into<Bytes>) -> Result<Bytes, ClientError> {
        let frame: Bytes = frame.into();
        self.send(Method::POST, path, frame.len(), |request| {
            request.header("content-type", "application/octet-stream").body(frame.clone())
        })
    }

    pub(crate) fn delete(&self, path: &str) -> Result<(), ClientError> {
        self.send(Method::DELETE, path, 0, |request| request).map(drop)
    }

    fn send(
        &self,
        method: Method,
        path: &str,
        body_bytes: usize,
        with_body: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Bytes, ClientError> {
        let url = format!("{}/api/v1/{path}", self.server);
        let mut backoff = BACKOFF.build();
        let mut has_warned = false;
        // A second more for each megabyte; and twice as long after each timeout, so that slow work gets done.
        let for_body = Duration::from_micros(body_bytes as u64);
        let mut timeout = self.timeout + for_body;
        loop {
            let request =
                self.with_headers(with_body(self.http.request(method.clone(), &url).timeout(timeout)));
            let outcome = if timeout > FIRST_TIMEOUT + for_body {
                self.attempt_until_stopped(request, for_body)?
            } else {
                attempt(request)
            };
            let cause = match outcome {
                Ok((status, body)) if status.is_success() => return Ok(body),
                Ok((status, body)) => cause_to_retry(status, &body, &url)?,
                Err(error) => {
                    if error.is_timeout() && !error.is_connect() {
                        timeout = doubled_timeout(timeout);
                    }
                    root_cause(&error)
                }
            };
            let unavailable = || ClientError::Unavailable(format!("{}: {cause}", self.server));
            let pause = if self.retries { backoff.next() } else { None };
            let pause = pause.ok_or_else(unavailable)?;
            if pause >= WARNING_PAUSE && !has_warned {
                tracing::warn!("waiting for {}: {cause}", self.server);
                has_warned = true;
            }
            // backon's own retry loop could not be woken from its sleep.
            let is_stopped = self.stop.sleep(pause);
            if is_stopped {
                return Err(unavailable());
            }
        }
    }

    fn with_headers(&self, request: RequestBuilder) -> RequestBuilder {
        let mut request = request.header(PROTOCOL_HEADER, ProtocolVersion::CURRENT.number());
        if let Some(run) = &self.run {
            request = request.header(RUN_HEADER, run);
        }
        if let Some(token) = self.server.token() {
            request = request.bearer_auth(token.expose());
        }
        request
    }

    /// Makes the attempt on a thread of its own, which is abandoned soon after a stop. A blocking request cannot be
    /// interrupted, and a frozen server holds it for its whole timeout, which may be minutes.
    fn attempt_until_stopped(
        &self,
        request: RequestBuilder,
        for_body: Duration,
    ) -> Result<Outcome, ClientError> {
        let (done, outcome) = mpsc::channel();
        thread::spawn(move || done.send(attempt(request)));
        let mut stopped_at = None;
        loop {
            match outcome.recv_timeout(Duration::from_millis(100)) {
                Ok(outcome) => return Ok(outcome),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if self.stop.is_set() {
                let stopped_at = stopped_at.get_or_insert_with(Instant::now);
                if stopped_at.elapsed() >= LAST_WAIT + for_body {
                    break;
                }
            }
        }
        Err(ClientError::Unavailable(self.server.to_string()))
    }
}

type Outcome = reqwest::Result<(StatusCode, Bytes)>;

fn attempt(request: RequestBuilder) -> Outcome {
    request.send().and_then(|response| Ok((response.status(), response.bytes()?)))
}

/// The timeout for the attempt after one that timed out. It grows no further than ten minutes.
pub(crate) fn doubled_timeout(timeout: Duration) -> Duration {
    timeout.max((timeout * 2).min(Duration::from_secs(600)))
}

/// Describes an error response after which the request should be repeated, and fails for any other.
fn cause_to_retry(status: StatusCode, body: &[u8], url: &str) -> Result<String, ClientError> {
    match parse::<ApiError>(body) {
        Ok(error) if is_transient(status) => Ok(error.message),
        Ok(error) => Err(ClientError::Refused(error)),
        Err(_) if is_transient(status) => Ok(status.to_string()),
        // spar's own 404 has a body. Proxies such as Traefik answer a bare one while the server is down.
        Err(_) if status == StatusCode::NOT_FOUND => Ok(format!("{status}, which is not from a spar server")),
        Err(_) => Err(ClientError::Unexpected(format!("{status} from {url}"))),
    }
}

/// Whether the same request may succeed later. A proxy can answer with any of these.
fn is_transient(status: StatusCode) -> bool {
    status.is_server_error() || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status)
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, ClientError> {
    serde_json::from_slice(body).map_err(ClientError::unexpected)
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_frozen_server_does_not_hold_a_client_that_is_told_to_stop() {
        let frozen = TcpListener::bind("127.0.0.1:0").unwrap();
        let stop = Stop::default();
        let client = Client::new(&frozen.local_addr().unwrap().to_string().parse().unwrap(), &stop).unwrap();
        let asking = thread::spawn(move || {
            Client { timeout: Duration::from_secs(86_400), ..client }.get_bytes("status")
        });
        let _connection = frozen.accept().unwrap();
        stop.set();
        assert!(matches!(asking.join().unwrap(), Err(ClientError::Unavailable(_))));
    }
}
