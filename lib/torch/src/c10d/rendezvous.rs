//! The rendezvous: how ranks find one another through a key-value store.
//!
//! torchrun's store outlives a restart, so what is in it may be from ranks that are dead. Each follower therefore
//! posts a fresh name, rank 0 answers that very name with a fresh prefix, and the group's keys go under that.

use std::{
    hash::{BuildHasher, RandomState},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs},
    thread,
    time::{Duration, Instant},
};

use spar_device::Launch;

use super::{
    GroupError,
    link::{Link, Store},
};

/// Ranks exchange raw memory, so they must be of one release.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Waits for all the others, for as long as that takes. None if `interrupt` returns true first.
pub(super) fn connect(
    launch: &Launch,
    nccl_device: Option<usize>,
    interrupt: &dyn Fn() -> bool,
) -> Result<Option<Link>, GroupError> {
    let host = launch.master_host.as_str();
    let port = launch.master_port;
    let hosts_store = launch.rank == 0 && !launch.agent_has_store;
    let listener = if hosts_store { Some(listen(host, port)?) } else { None };
    // c10d's own wait for the store cannot be interrupted. This one also tells which address leads there.
    let local_address =
        |peer| TcpStream::connect_timeout(&peer, Duration::from_secs(2)).ok()?.local_addr().ok();
    let reach = || Ok((host, port).to_socket_addrs().into_iter().flatten().find_map(local_address));
    let Some(own) = poll(&format!("{host}:{port}"), interrupt, reach)? else { return Ok(None) };
    if own.ip().is_loopback()
        && !is_loopback(host)
        && launch.local_size < launch.size
        && launch.interface.is_empty()
    {
        tracing::warn!(
            "{host} is a loopback address here, which ranks on other hosts cannot reach; \
             give MASTER_ADDR as an IP address, or set GLOO_SOCKET_IFNAME"
        );
    }

    let mut store = Store::open((host, port), listener, launch.timeout)?;
    let name = format!("spar/{VERSION}/{:x}", RandomState::new().hash_one(0));
    let prefix = if launch.rank == 0 {
        poll("the other ranks", interrupt, || {
            Ok(invite_ranks(&mut store, launch, &name)?.then(|| name.clone()))
        })?
    } else {
        store.set(&format!("spar/rank/{}", launch.rank), &name)?;
        poll("the other ranks", interrupt, || accept_invitation(&mut store, launch, &name))?
    };
    let Some(prefix) = prefix else { return Ok(None) };
    let address = own.ip().to_string();
    store.connect(&prefix, (launch.rank, launch.size), (&launch.interface, &address), nccl_device).map(Some)
}

/// Rank 0's side of the handshake. Returns whether everyone has answered.
fn invite_ranks(store: &mut Store, launch: &Launch, prefix: &str) -> Result<bool, GroupError> {
    let mut present = 1;
    for rank in 1..launch.size {
        let Some(name) = store.get(&format!("spar/rank/{rank}"))? else { continue };
        store.set(&name, prefix)?;
        present += u16::from(store.get(&format!("{prefix}/{rank}"))?.is_some_and(|answer| answer == name));
    }
    if present == launch.size {
        store.set(&format!("{prefix}/go"), "go")?;
    }
    Ok(present == launch.size)
}

/// Another rank's side of the handshake. Returns the prefix once everyone has answered.
fn accept_invitation(store: &mut Store, launch: &Launch, name: &str) -> Result<Option<String>, GroupError> {
    let Some(prefix) = store.get(name)? else { return Ok(None) };
    if prefix.split('/').nth(1) != Some(VERSION) {
        return Err(GroupError(format!("rank 0 runs another version of spar than this rank's {VERSION}")));
    }
    store.set(&format!("{prefix}/{}", launch.rank), name)?;
    Ok(store.get(&format!("{prefix}/go"))?.map(|_| prefix))
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// On every interface, as PyTorch does, unless the ranks were told to use loopback.
fn listen(host: &str, port: u16) -> Result<TcpListener, GroupError> {
    let listener = if is_loopback(host) {
        TcpListener::bind((host, port))
    } else {
        let anywhere: [SocketAddr; 2] =
            [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
        TcpListener::bind(anywhere.as_slice())
    };
    listener.map_err(|error| GroupError(format!("cannot listen on MASTER_PORT {port}: {error}")))
}

fn poll<T>(
    what: &str,
    interrupt: &dyn Fn() -> bool,
    mut attempt: impl FnMut() -> Result<Option<T>, GroupError>,
) -> Result<Option<T>, GroupError> {
    let mut warn_at = Some(Instant::now() + Duration::from_secs(5));
    while !interrupt() {
        if let Some(found) = attempt()? {
            return Ok(Some(found));
        }
        if warn_at.take_if(|at| *at <= Instant::now()).is_some() {
            tracing::warn!("waiting for {what}");
        }
        thread::sleep(Duration::from_millis(50));
    }
    Ok(None)
}
