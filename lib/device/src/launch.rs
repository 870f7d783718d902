//! PyTorch's launch variables for distributed training, which torchrun, Slurm scripts and Kubernetes operators set.

use std::{env, ops::RangeInclusive, time::Duration};

use spar_config::ConfigError;

const MAX_RANKS: u16 = 1024;

/// This process's place among several ranks, and how it reaches the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// `RANK`, counted from 0. Only rank 0 talks to the server.
    pub rank: u16,
    /// `WORLD_SIZE`: the number of ranks, at least two.
    pub size: u16,
    /// `LOCAL_RANK`: the rank among those on this host.
    pub local_rank: u16,
    /// `LOCAL_WORLD_SIZE`: the number of ranks on this host.
    pub local_size: u16,
    /// How long to wait for a rank that has fallen silent.
    pub timeout: Duration,
    /// Whether gradients on a GPU go through NCCL instead of Gloo.
    pub nccl: bool,
    /// `MASTER_ADDR`: the host of the rendezvous store.
    pub master_host: String,
    /// `MASTER_PORT`: the port of the rendezvous store.
    pub master_port: u16,
    /// Whether torchrun's agent hosts that store. Otherwise rank 0 does.
    pub agent_has_store: bool,
    /// The network interface for Gloo. If it is empty, the one that leads to the master is used.
    pub interface: String,
}

impl Launch {
    /// The number of ranks that the environment asks for. It is 1 unless a launcher has said otherwise.
    pub fn world_size() -> Result<u16, ConfigError> {
        number("WORLD_SIZE", 1..=MAX_RANKS, Some(1))
    }

    /// Reads the other variables, for a [`world_size`](Self::world_size) of two or more.
    pub fn from_environment(size: u16) -> Result<Self, ConfigError> {
        let master_host = variable("MASTER_ADDR").ok_or_else(|| missing("MASTER_ADDR"))?;
        Ok(Self {
            rank: number("RANK", 0..=size - 1, None)?,
            size,
            local_rank: number("LOCAL_RANK", 0..=size - 1, Some(0))?,
            local_size: number("LOCAL_WORLD_SIZE", 1..=size, Some(1))?,
            timeout: Duration::from_secs(60),
            nccl: false,
            master_host,
            master_port: number("MASTER_PORT", 1..=u16::MAX, None)?,
            agent_has_store: variable("TORCHELASTIC_USE_AGENT_STORE").is_some_and(|text| text == "True"),
            // PyTorch takes a list, and one is enough.
            interface: variable("GLOO_SOCKET_IFNAME").unwrap_or_default().split(',').take(1).collect(),
        })
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|text| !text.is_empty())
}

fn missing(name: &str) -> ConfigError {
    ConfigError::new(name, "it must be set for several ranks")
}

fn number(name: &str, range: RangeInclusive<u16>, default: Option<u16>) -> Result<u16, ConfigError> {
    let Some(text) = variable(name) else { return default.ok_or_else(|| missing(name)) };
    match text.trim().parse() {
        Ok(number) if range.contains(&number) => Ok(number),
        _ => {
            let problem = format!("it is {text:?}, but must be from {} to {}", range.start(), range.end());
            Err(ConfigError::new(name, problem))
        }
    }
}
