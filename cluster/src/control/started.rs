//! The record of what `up` started, which outlasts changes to the cluster file.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::ssh::SshTarget;
use crate::agent::{state_dir::ClusterDir, state_files};

const FILE: &str = "started.json";

/// What `up` did last.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Started {
    /// So that a host which has been taken out of the file can still be stopped.
    pub hosts: Vec<SshTarget>,
    /// This machine's end of the tunnel to each server's port.
    pub local_ports: BTreeMap<u16, u16>,
}

impl Started {
    /// An empty record, if `up` has never run.
    pub fn load(dir: &ClusterDir) -> Result<Self> {
        let advice = "the record of started hosts is unusable; removing it forgets those that are no longer in the file";
        state_files::load(&dir.file(FILE)).map(Option::unwrap_or_default).context(advice)
    }

    pub fn save(&self, dir: &ClusterDir) -> Result<()> {
        state_files::save(&dir.file(FILE), self)
    }
}
