//! What `spar cluster` and an agent say to each other, and the versioned JSON in which it is sent and stored.

use std::{collections::BTreeMap, fmt};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use spar_config::expect_format;

/// The version of requests and of state files. Supervisors outlive an upgrade, so different releases do meet.
const FORMAT_VERSION: u32 = 1;

/// The name of the server's job, which is stopped last.
pub(crate) const SERVER: &str = "server";
/// How a supervisor's note of a restart begins, in a job's log.
pub(crate) const RESTART_NOTE: &str = "spar-agent: starting";
/// The lines of a log that show why a job failed: its last one, and its supervisor's note of the restart.
pub(crate) const CAUSE_LINES: usize = 2;

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub cluster: String,
    /// Keeps the hosts' files apart, since hosts may share a home directory.
    pub host: String,
    pub action: AgentAction,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AgentAction {
    /// Make these the jobs that run, and leave alone those that already do.
    Up(Vec<JobSpec>),
    /// Report on every job, with this many lines from the end of its log.
    Report(usize),
    /// Stop every job.
    Down,
    /// Return when no job runs any more, or when the caller has gone.
    Wait,
}

/// A process to keep running: a role, or the ssh of a tunnel.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct JobSpec {
    pub name: String,
    /// It is looked for beside the agent, and then on the PATH.
    pub program: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Written to its standard input, which then stays open.
    pub input: Option<String>,
    /// For a tunnel, the `-L` and `-R` arguments to add once its ssh has logged in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forwardings: Vec<String>,
}

impl JobSpec {
    pub fn is_tunnel(&self) -> bool {
        !self.forwardings.is_empty()
    }
}

/// The shell command that would start it, for `--dry-run`.
impl fmt::Display for JobSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = |word: &str| {
            let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=:,./@".contains(c));
            if is_plain { word.to_owned() } else { shlex::try_quote(word).unwrap_or_default().into_owned() }
        };
        for (name, value) in &self.env {
            write!(f, "{name}={} ", quote(value))?;
        }
        f.write_str(&self.program)?;
        for arg in &self.args {
            write!(f, " {}", quote(arg))?;
        }
        if self.is_tunnel() {
            write!(f, "\n  # and then, through its control socket: {}", self.forwardings.join(" "))?;
        }
        Ok(())
    }
}

/// One job's entry in an agent's reply.
#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub name: String,
    pub state: Condition,
    pub restarts: u32,
    /// The last lines of its log.
    pub log: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Condition {
    /// A tunnel is logging in for the first time.
    Connecting,
    Running,
    /// It has failed, and starts again in a moment or has only just done so.
    Restarting,
    /// It exited 0 by itself.
    Finished,
    /// It was told to stop.
    Stopped,
    /// It cannot start, and trying again would not help.
    Failed,
    /// Its supervisor has gone, as after a reboot.
    Lost,
}

/// A struct as one line of JSON, with the format's version.
pub(crate) fn encode(value: &impl Serialize) -> String {
    let mut json = serde_json::json!(value);
    json["format"] = FORMAT_VERSION.into();
    json.to_string()
}

/// The inverse of [`encode`]. The parser's own messages are left out, because they could quote the token.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let json: Value = serde_json::from_slice(bytes).unwrap_or_default();
    expect_format(json["format"].as_i64().unwrap_or(0), FORMAT_VERSION).map_err(anyhow::Error::msg)?;
    serde_json::from_value(json).ok().context("it is damaged")
}
