//! The tunnels that this machine holds, and the ports at its end of them.

use std::{collections::BTreeMap, net::TcpListener};

use anyhow::Result;

use super::{
    cluster::{Cluster, HostReply},
    layout::HostPlan,
};
use crate::messages::JobSpec;

/// What is listed for the tunnels, in place of a host.
pub(crate) const TUNNELS_HOST: &str = "(tunnels)";

impl Cluster {
    /// Chooses this machine's port for each server's port, and keeps the last choice where it can. They cannot be the
    /// servers' own ports, since this machine may be one of the hosts.
    pub fn local_ports(&self) -> Result<BTreeMap<u16, u16>> {
        let mut local_ports = BTreeMap::new();
        if !self.file.has_tunnels() {
            return Ok(local_ports);
        }
        let is_up = self.dir.tunnels().any_is_running();
        let bind = |port: u16| TcpListener::bind(("127.0.0.1", port));
        // Held until the end, so that no port is chosen twice.
        let mut listeners = Vec::new();
        for &port in self.layout.hosts.iter().flat_map(|host| &host.ports) {
            let local = match self.started.local_ports.get(&port).copied() {
                Some(known) if is_up => known,
                known => {
                    let listener = bind(known.unwrap_or(0)).or_else(|_| bind(0))?;
                    let local = listener.local_addr()?.port();
                    listeners.push(listener);
                    local
                }
            };
            local_ports.insert(port, local);
        }
        Ok(local_ports)
    }

    /// The tunnel that brings a host's own ports to this machine, and all the other hosts' ports from here to it.
    pub fn tunnel(&self, host: &HostPlan, local_ports: &BTreeMap<u16, u16>) -> Option<JobSpec> {
        let forwarding = |(port, local): (&u16, &u16)| {
            if host.ports.contains(port) {
                format!("-L127.0.0.1:{local}:127.0.0.1:{port}")
            } else {
                format!("-R127.0.0.1:{port}:127.0.0.1:{local}")
            }
        };
        let forwardings = local_ports.iter().map(forwarding).collect();
        self.file.has_tunnels().then(|| host.target.tunnel(&self.file.name.0, forwardings))
    }

    pub fn tunnel_reports(&self, lines: usize) -> Option<HostReply> {
        self.file.has_tunnels().then(|| (TUNNELS_HOST.to_owned(), Ok(self.dir.tunnels().reports(lines))))
    }

    /// The server's URL as this machine reaches it.
    pub fn url(&self) -> Option<String> {
        if !self.file.has_tunnels() {
            return Some(self.layout.server_url.clone());
        }
        self.started.local_ports.get(&self.file.port()).map(|port| format!("http://127.0.0.1:{port}"))
    }
}
