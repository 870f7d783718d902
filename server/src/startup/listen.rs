//! Where a server listens, under which names, and with what token.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use spar_run::RunDir;
use spar_worker::{Endpoint, Token, TokenArgs};

use crate::http::AccessPolicy;

/// The network flags of every command that serves a run.
#[derive(Clone, Debug, clap::Args)]
pub struct ListenArgs {
    /// The address of the API and the dashboard; port 0 takes any free one. Beyond loopback it needs a token, and makes one if none is given
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7727", value_parser = parse_address, env = "SPAR_LISTEN")]
    pub listen: SocketAddr,
    /// Answer only to this host name, besides localhost and addresses; on loopback it is a proxy's, and makes a token needed
    #[arg(long, value_name = "NAME", env = "SPAR_ALLOW_HOST", value_delimiter = ',', value_parser = parse_host)]
    pub allow_host: Vec<String>,
    /// Where the token comes from.
    #[command(flatten)]
    pub token: TokenArgs,
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let mut found = text.to_socket_addrs().map_err(|error| format!("{error}; expected HOST:PORT"))?;
    found.next().ok_or_else(|| "the host has no address".into())
}

fn parse_host(text: &str) -> Result<String, &'static str> {
    let is_bare = text.parse().is_ok_and(|authority: axum::http::uri::Authority| authority.host() == text);
    if is_bare {
        Ok(text.to_ascii_lowercase())
    } else {
        Err("expected a host's name, with no scheme or port")
    }
}

impl ListenArgs {
    /// Any free port on loopback.
    pub fn private() -> Self {
        Self { listen: ([127, 0, 0, 1], 0).into(), allow_host: Vec::new(), token: TokenArgs::default() }
    }

    /// Decides on the token for the run in `dir`, without making one yet.
    pub fn read(&self, dir: &Path) -> Result<ListenConfig> {
        let is_private = self.listen.ip().is_loopback() && self.allow_host.is_empty();
        let token = match &self.token.token_file {
            Some(path) if !path.exists() => TokenSource::File(path.clone()),
            _ => match self.token.read()? {
                Some(token) => TokenSource::Given(token),
                None if is_private => TokenSource::None,
                None => TokenSource::File(RunDir::new(dir).token()),
            },
        };
        Ok(ListenConfig { listen: self.listen, allowed_hosts: self.allow_host.clone(), token })
    }
}

/// Where a server's token comes from.
#[derive(Clone, Debug)]
enum TokenSource {
    /// Only this host can reach it, and none was given.
    None,
    /// The user gave it.
    Given(Token),
    /// This file, which is made if it is missing.
    File(PathBuf),
}

/// [`ListenArgs`], checked.
#[derive(Clone, Debug)]
pub struct ListenConfig {
    pub(crate) listen: SocketAddr,
    allowed_hosts: Vec<String>,
    token: TokenSource,
}

impl ListenConfig {
    /// Where a process on this host reaches a server that is bound to `address`, with the token.
    pub(crate) fn url(&self, address: SocketAddr) -> Result<Endpoint> {
        let token = match &self.token {
            TokenSource::None => None,
            TokenSource::Given(token) => Some(token.clone()),
            TokenSource::File(path) => {
                let token = Token::read_or_create(path)?;
                tracing::info!("workers need the token in {}, as SPAR_TOKEN or --token-file", path.display());
                Some(token)
            }
        };
        Ok(reachable(address)
            .to_string()
            .parse::<Endpoint>()
            .map_err(|error| anyhow!(error))?
            .with_token(token))
    }

    pub(crate) fn access(&self, run: &str, url: &Endpoint) -> AccessPolicy {
        AccessPolicy {
            run: run.to_owned(),
            token: url.token().cloned(),
            is_loopback: self.listen.ip().is_loopback(),
            allowed_hosts: self.allowed_hosts.clone(),
        }
    }
}

/// Replaces a wildcard address such as 0.0.0.0, to which nobody can connect, by loopback.
pub(crate) fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}
