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
    service::TowerToHyperService,
};
use spar_worker::Cores;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, sink},
    net::{TcpListener, TcpStream},
    runtime::Runtime,
    sync::{Semaphore, oneshot, watch},
    task::JoinHandle,
    time::timeout,
};
use tokio_io_timeout::TimeoutStream;

/// How long requests under way may take once the server finalizes.
pub const GRACE: Duration = Duration::from_secs(3);
/// How long a client may take to send a request's head, or to read any of an answer.
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_CONNECTIONS: u64 = 32_768;
/// Descriptors for the run's own files, and for the connections that are being turned away.
const SPARE_DESCRIPTORS: u64 = 192;
const MAX_REFUSALS: usize = 64;
/// A closed connection is read for as long as it brings this much in each `LINGER_TIME`, up to `MAX_LINGER_BYTES`.
const LINGER_BYTES: u64 = 32 << 10;
const LINGER_TIME: Duration = Duration::from_secs(2);
const MAX_LINGER_BYTES: u64 = 256 << 20;

/// The tokio runtime that serves requests. It takes a quarter of the cores, up to eight.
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
        let _context = runtime.enter();
        let (close, closed) = oneshot::channel();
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
    let descriptors = spar_worker::process::raise_open_file_limit();
    descriptors.saturating_sub(SPARE_DESCRIPTORS).clamp(16, MAX_CONNECTIONS) as usize
}

async fn accept(listener: TcpListener, routes: Router, mut closed: oneshot::Receiver<()>) {
    let [room, refusals] = [max_connections(), MAX_REFUSALS].map(|count| Arc::new(Semaphore::new(count)));
    let closing = watch::Sender::new(());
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
                tokio::spawn(async move {
                    let _ = timeout(Duration::from_secs(1), refuse(stream)).await;
                    drop(permit);
                });
            }
            continue;
        };
        let serving = serve(stream, routes.clone(), closing.subscribe());
        tokio::spawn(async move {
            let stream = serving.await;
            let _ = linger(stream).await;
            drop(permit);
        });
    }
    drop(listener);
    closing.send_replace(());
    closing.closed().await;
}

/// Answers a connection's requests until either side ends it, or until `closing` changes.
async fn serve(
    stream: TcpStream,
    routes: Router,
    mut closing: watch::Receiver<()>,
) -> impl AsyncRead + AsyncWrite + Unpin {
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(TIMEOUT));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(TIMEOUT).max_header_size(MAX_HEAD_BYTES);
    let mut connection =
        http.serve_connection(TokioIo::new(Box::pin(stream)), TowerToHyperService::new(routes));
    tokio::select! {
        _ = &mut connection => {}
        _ = closing.changed() => {
            std::pin::Pin::new(&mut connection).graceful_shutdown();
            let _ = (&mut connection).await;
        }
    }
    connection.into_parts().io.into_inner()
}

/// A lingering close (RFC 9112, section 9.6). Closing with input unread resets the connection, and a client that is
/// still sending then gets a broken pipe in place of the answer that says why it was refused.
async fn linger(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    stream.shutdown().await?;
    for _ in 0..MAX_LINGER_BYTES / LINGER_BYTES {
        let mut part = (&mut stream).take(LINGER_BYTES);
        let discarded = timeout(LINGER_TIME, copy(&mut part, &mut sink())).await??;
        if discarded < LINGER_BYTES {
            break;
        }
    }
    Ok(())
}

async fn refuse(mut stream: TcpStream) -> io::Result<()> {
    // A client takes an answer that comes before its request for noise.
    let _ = stream.read(&mut [0; 1024]).await?;
    let body = r#"{"code":"overloaded","message":"the server has too many connections"}"#;
    let head = "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nconnection: close";
    stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes()).await?;
    linger(stream).await
}
