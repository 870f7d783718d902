//! Accepts connections, and cuts off those that hold one without using it.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, anyhow};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use spar_protocol::Cores;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    runtime::Runtime,
    sync::{Semaphore, oneshot},
    task::JoinHandle,
    time::timeout,
};
use tokio_io_timeout::TimeoutStream;

/// How long requests under way may take once the server closes.
pub const GRACE: Duration = Duration::from_secs(3);
/// For a request's head, counted from the connection's start or its last answer; and for a client to read anything.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_CONNECTIONS: u64 = 32_768;
/// Descriptors for the run's own files, and for the connections that are being turned away.
const SPARE_DESCRIPTORS: u64 = 192;
const MAX_REFUSALS: usize = 64;

/// The runtime of a server's edge.
pub fn runtime() -> io::Result<Runtime> {
    let threads = (Cores::new(None).total() / 4).clamp(1, 8);
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime
        .worker_threads(threads)
        .max_blocking_threads(8 * threads)
        .thread_name("server")
        .enable_all()
        .build()
}

pub fn bind(address: SocketAddr) -> Result<std::net::TcpListener> {
    let listener = std::net::TcpListener::bind(address).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => {
            anyhow!("cannot listen on {address}: the port is in use; choose another with --listen")
        }
        _ => anyhow!("cannot listen on {address}: {error}"),
    })?;
    // All workers connect at once after a restart, and each that finds no room waits a second.
    rustix::net::listen(&listener, 4096)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Routes that are being served.
pub struct Serving {
    close: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Serving {
    pub fn start(runtime: &Runtime, listener: std::net::TcpListener, routes: Router) -> io::Result<Self> {
        let (_context, (close, closed)) = (runtime.enter(), oneshot::channel());
        Ok(Self { close, task: runtime.spawn(accept(TcpListener::from_std(listener)?, routes, closed)) })
    }

    /// Nothing is acknowledged before it is on disk, so cutting off a slow client loses nothing.
    pub async fn close(self) {
        drop(self.close);
        let _ = timeout(GRACE, self.task).await;
    }
}

/// As many as the process may open, after taking all the descriptors that it is allowed to.
fn max_connections() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    descriptors.saturating_sub(SPARE_DESCRIPTORS).clamp(16, MAX_CONNECTIONS) as usize
}

async fn accept(listener: TcpListener, routes: Router, mut closed: oneshot::Receiver<()>) {
    let [room, refusals] = [max_connections(), MAX_REFUSALS].map(|count| Arc::new(Semaphore::new(count)));
    let (graceful, mut http) = (GracefulShutdown::new(), http1::Builder::new());
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_header_size(MAX_HEAD_BYTES);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = &mut closed => break,
        };
        let Ok((stream, _)) = accepted else {
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        let Ok(permit) = room.clone().try_acquire_owned() else {
            if let Ok(permit) = refusals.clone().try_acquire_owned() {
                tokio::spawn(
                    async move { drop((timeout(Duration::from_secs(1), refuse(stream)).await, permit)) },
                );
            }
            continue;
        };
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutStream::new(stream);
        stream.set_write_timeout(Some(PATIENCE));
        let service = TowerToHyperService::new(routes.clone());
        let connection = graceful.watch(http.serve_connection(TokioIo::new(Box::pin(stream)), service));
        tokio::spawn(async move { drop((connection.await, permit)) });
    }
    drop(listener);
    graceful.shutdown().await;
}

async fn refuse(mut stream: TcpStream) -> io::Result<()> {
    // A client takes an answer that comes before its request for noise.
    let _ = stream.read(&mut [0; 1024]).await?;
    let body = r#"{"code":"overloaded","message":"the server has too many connections"}"#;
    let head = "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nconnection: close";
    stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes()).await?;
    stream.shutdown().await?;
    // Closing with the request unread would reset the connection, and lose the answer.
    while stream.read(&mut [0; 1024]).await? > 0 {}
    Ok(())
}
