//! A cluster as one command sees it, and how the command reaches all of its hosts.

use std::{
    io::{self, Write},
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use anyhow::Result;

use super::{file::ClusterFile, layout::Layout, ssh::SshTarget, started::Started};
use crate::{
    agent::{state_dir::ClusterDir, timing::MAX_LOGINS},
    messages::{AgentAction, Report},
};

/// A host's name, and its reports or why there are none.
pub(crate) type HostReply = (String, Result<Vec<Report>>);

pub(crate) struct Cluster {
    pub file: ClusterFile,
    pub layout: Layout,
    pub dir: ClusterDir,
    /// What `up` did last.
    pub started: Started,
    pub dry_run: bool,
}

impl Cluster {
    /// The file's hosts, and then those that were started and have since been taken out of it.
    pub fn targets(&self) -> Vec<SshTarget> {
        let mut targets: Vec<SshTarget> = self.layout.hosts.iter().map(|host| host.target.clone()).collect();
        let mut dropped = self.started.hosts.clone();
        dropped.retain(|old| targets.iter().all(|target| target.name() != old.name()));
        targets.append(&mut dropped);
        targets
    }

    /// Sends each target the action for its index, or prints the commands in a dry run. Several are asked at once, so
    /// that a host that does not answer holds up no other. The replies are in the targets' order.
    pub fn ask(&self, targets: &[SshTarget], action: impl Fn(usize) -> AgentAction + Sync) -> Vec<HostReply> {
        let name = self.file.name.0.as_str();
        if self.dry_run {
            for (index, target) in targets.iter().enumerate() {
                let _ = writeln!(io::stdout(), "{}", target.call(name, action(index)));
            }
            return Vec::new();
        }
        let replies: Vec<OnceLock<HostReply>> = targets.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let ask_in_turn = || {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(target) = targets.get(index) else { break };
                replies[index].get_or_init(|| (target.name(), target.ask(name, action(index))));
            }
        };
        thread::scope(|scope| {
            for _ in 0..MAX_LOGINS {
                scope.spawn(ask_in_turn);
            }
        });
        replies.into_iter().filter_map(OnceLock::into_inner).collect()
    }
}
