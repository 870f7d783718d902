//! Access control: the bearer token, the Host and Origin headers, and the run that a request is meant for.

use std::net::IpAddr;

use axum::http::{
    HeaderMap, HeaderValue, Method, Uri,
    header::{AUTHORIZATION, HOST, ORIGIN},
    uri::Authority,
};
use spar_api::{ErrorCode, PROTOCOL_HEADER, ProtocolVersion, RUN_HEADER};
use spar_worker::Token;

use crate::error::{HttpError, Result};

pub struct AccessPolicy {
    pub run: String,
    pub token: Option<Token>,
    /// Whether the server listens on loopback alone.
    pub is_loopback: bool,
    /// In lower case.
    pub allowed_hosts: Vec<String>,
}

impl AccessPolicy {
    /// Fails unless the request may be served. Returns the version of the protocol that it is in.
    pub fn check(&self, method: &Method, headers: &HeaderMap) -> Result<ProtocolVersion> {
        self.check_site(headers)?;
        let version = ProtocolVersion::from_header(headers.get(PROTOCOL_HEADER).map(HeaderValue::as_bytes))
            .map_err(HttpError)?;
        if !is_read(method) {
            self.check_token(headers.get(AUTHORIZATION))?;
        }
        if headers.get(RUN_HEADER).is_some_and(|id| id != self.run.as_str()) {
            let message = "this server now holds another run than the one that was joined";
            return Err(HttpError::new(ErrorCode::WrongRun, message));
        }
        Ok(version)
    }

    /// Whether a request names the run, as every worker's does, and shows the token if there is one.
    pub fn is_worker(&self, headers: &HeaderMap) -> bool {
        headers.contains_key(RUN_HEADER) && self.check_token(headers.get(AUTHORIZATION)).is_ok()
    }

    /// Guards against cross-site requests, which carry a foreign Origin, and DNS rebinding, which gives a foreign
    /// Host.
    fn check_site(&self, headers: &HeaderMap) -> Result<()> {
        let is_allowed = |site: &Authority| self.allowed_hosts.contains(&site.host().to_ascii_lowercase());
        let host = headers.get(HOST).map(|host| Authority::try_from(host.as_bytes()).ok());
        // Beyond loopback it cannot know its own names, unless it is told them. An address cannot be rebound.
        let takes_any = !self.is_loopback && self.allowed_hosts.is_empty();
        let is_ours = |host: &Authority| match host.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) => ip.is_loopback() || !self.is_loopback || is_allowed(host),
            Err(_) => takes_any || host.host().eq_ignore_ascii_case("localhost") || is_allowed(host),
        };
        if host.as_ref().is_some_and(|host| !host.as_ref().is_some_and(is_ours)) {
            let message =
                "this server does not answer to that host name; if it should, give the name to --allow-host";
            return Err(HttpError::new(ErrorCode::Forbidden, message));
        }
        let Some(origin) = headers.get(ORIGIN) else { return Ok(()) };
        let origin = Uri::try_from(origin.as_bytes()).ok().filter(|uri| uri.scheme().is_some());
        match origin.as_ref().and_then(Uri::authority) {
            Some(site) if Some(site) == host.flatten().as_ref() || is_allowed(site) => Ok(()),
            _ => Err(HttpError::new(ErrorCode::Forbidden, "a page of another site cannot use this server")),
        }
    }

    fn check_token(&self, header: Option<&HeaderValue>) -> Result<()> {
        let Some(token) = &self.token else { return Ok(()) };
        let why = match header.and_then(|header| header.as_bytes().split_at_checked(7)) {
            Some((scheme, offered)) if scheme.eq_ignore_ascii_case(b"bearer ") => {
                if token.matches(offered) {
                    return Ok(());
                }
                "it is not this server's"
            }
            _ => "none was given",
        };
        let message = format!("the token was refused: {why}; put the server's in SPAR_TOKEN or --token-file");
        Err(HttpError::new(ErrorCode::Unauthorized, message))
    }
}

pub fn is_read(method: &Method) -> bool {
    [Method::GET, Method::HEAD].contains(method)
}
