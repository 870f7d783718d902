//! Where a server is, and the token that it takes.

use std::{
    fmt, io,
    net::{IpAddr, SocketAddr, UdpSocket},
    str::FromStr,
};

use reqwest::Url;
use spar_search::Registry;

use crate::{Token, TokenArgs};
use spar_config::ConfigError;

/// A server's address, and the token to show it. `host:port` is short for `http://host:port`.
#[derive(Clone, Debug)]
pub struct Endpoint {
    url: Url,
    token: Option<Token>,
}

impl Endpoint {
    /// The same address, with this token.
    pub fn with_token(self, token: Option<Token>) -> Self {
        Self { token, ..self }
    }

    /// The token, if there is one.
    pub fn token(&self) -> Option<&Token> {
        self.token.as_ref()
    }

    /// Whether it is reached over TLS.
    pub fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    /// What its host's name resolves to.
    pub fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        self.url.socket_addrs(|| None)
    }
}

/// This host's own address on the route to a peer. Nothing is sent.
pub fn address_facing(peer: SocketAddr) -> io::Result<IpAddr> {
    let socket = UdpSocket::bind(if peer.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
    socket.connect(peer)?;
    Ok(socket.local_addr()?.ip())
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
        let url = url.map_err(|error| error.to_string())?;
        if !["http", "https"].contains(&url.scheme()) {
            return Err("expected an address such as http://127.0.0.1:7727".into());
        }
        if !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some() {
            return Err("an address holds no user, password or query; the token goes in SPAR_TOKEN".into());
        }
        Ok(Self { url, token: None })
    }
}

/// Shows the address, and never the token.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.url.as_str().trim_end_matches('/'))
    }
}

/// The flags by which a worker finds its run.
#[derive(Clone, Debug, clap::Args)]
pub struct JoinArgs {
    /// The server, such as http://127.0.0.1:7727 or https://spar.example.org
    #[arg(long, value_name = "URL", env = "SPAR_SERVER")]
    pub server: Endpoint,
    /// Where the run's token is found.
    #[command(flatten)]
    pub token: TokenArgs,
    /// Work only on a run of this game [default: any]
    #[arg(long)]
    pub game: Option<String>,
}

impl JoinArgs {
    /// The server with its token, and those of the registry's games that the worker may play.
    pub fn read(&self, registry: &Registry) -> Result<(Endpoint, Registry), ConfigError> {
        let games = self.game.as_ref().map_or_else(|| Ok(registry.clone()), |game| registry.only(game));
        let games = games.map_err(|unknown| ConfigError::new("--game", unknown.to_string()))?;
        Ok((self.server.clone().with_token(self.token.read()?), games))
    }
}
