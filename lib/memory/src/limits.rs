//! How much memory this process may take.

use std::{env, fmt, fs, sync::LazyLock};

use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};
use spar_config::ConfigError;

use crate::{bytes::Bytes, cgroup};

/// The variable whose value, in megabytes, replaces every limit: for roles that share a host, or for a host that swaps.
const VARIABLE: &str = "SPAR_MEMORY_MB";
/// The share of the host's RAM that a process may use. The kernel and other programs need the rest.
const HOST_SHARE: f64 = 0.9;
/// The memory in use at start-up is rounded up to this, so that small variations do not change the caps.
const STARTUP_GRANULE: u64 = 16_000_000;

/// What sets a limit, which also decides what counts against it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitKind {
    /// The host's RAM. This and the next two count the pages that have been touched.
    Host,
    /// The control group: a container, a systemd unit or a scheduler's job.
    Cgroup,
    /// `SPAR_MEMORY_MB`.
    Variable,
    /// `RLIMIT_DATA`, which counts all that is allocated, spare capacity and stacks included.
    Data,
    /// `RLIMIT_AS`, which also counts code, and the address space that malloc sets aside.
    AddressSpace,
}

/// One limit on a process.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryLimit {
    /// What sets it.
    pub kind: LimitKind,
    /// The most that the process may have.
    pub bytes: u64,
    /// What counted against it before the process did any work.
    pub startup_bytes: u64,
}

impl MemoryLimit {
    /// Every limit on this process. They are read once, so that what one run leaves behind does not count against the next.
    pub(super) fn all() -> Result<Vec<Self>, ConfigError> {
        static LIMITS: LazyLock<Result<Vec<MemoryLimit>, &str>> = LazyLock::new(read_limits);
        LIMITS.clone().map_err(|problem| ConfigError::new(VARIABLE, problem))
    }
}

fn read_limits() -> Result<Vec<MemoryLimit>, &'static str> {
    let limit = |kind, bytes: Option<u64>, counter| {
        let startup_bytes =
            read_bytes("/proc/self/status", counter).unwrap_or(0).next_multiple_of(STARTUP_GRANULE);
        bytes.map(|bytes| MemoryLimit { kind, bytes, startup_bytes })
    };
    let limits = match stated_bytes()? {
        Some(bytes) => vec![limit(LimitKind::Variable, Some(bytes), "RssAnon:")],
        None => {
            let host =
                read_bytes("/proc/meminfo", "MemTotal:").map(|total| (total as f64 * HOST_SHARE) as u64);
            vec![
                limit(LimitKind::Host, host, "RssAnon:"),
                limit(LimitKind::Cgroup, cgroup::memory_limit(), "RssAnon:"),
                limit(LimitKind::Data, getrlimit(Resource::Data).current, "VmData:"),
                limit(LimitKind::AddressSpace, getrlimit(Resource::As).current, "VmSize:"),
            ]
        }
    };
    Ok(limits.into_iter().flatten().collect())
}

fn stated_bytes() -> Result<Option<u64>, &'static str> {
    let Some(text) = env::var_os(VARIABLE).filter(|text| !text.is_empty()) else { return Ok(None) };
    let megabytes = text.to_str().and_then(|text| text.parse::<u32>().ok());
    let megabytes = megabytes.ok_or("it must be a whole number of megabytes, such as 4000")?;
    Ok(Some(u64::from(megabytes) * 1_000_000))
}

/// Reads a line such as `MemTotal:  1024 kB`.
fn read_bytes(path: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(label))?;
    let kibibytes: u64 = value.trim_end_matches("kB").trim().parse().ok()?;
    Some(kibibytes * 1024)
}

impl fmt::Display for MemoryLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = match self.kind {
            LimitKind::Host => "the host",
            LimitKind::Cgroup => "the cgroup",
            LimitKind::Variable => VARIABLE,
            LimitKind::Data => "ulimit -d",
            LimitKind::AddressSpace => "ulimit -v",
        };
        write!(f, "{source} allows {}", Bytes(self.bytes as f64))
    }
}
