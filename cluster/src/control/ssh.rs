//! The system's ssh, with an agent at the other end.

use std::{
    io::Write,
    path::PathBuf,
    process::{Command, Output, Stdio},
    sync::{LazyLock, mpsc},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use backon::{BackoffBuilder, ExponentialBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use crate::{
    agent::timing::GRACE,
    messages::{self, AgentAction, JobSpec, Report, Request},
};

/// All that a remote shell ever reads as code. The agent's path is the first line of the input.
const REMOTE_COMMAND: &str = r#"exec sh -c 'IFS= read -r agent && exec "$agent"'"#;
/// These take precedence over the user's config, which is written for the user's own sessions.
const OPTIONS: [&str; 6] = [
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    "RemoteCommand=none",
];
/// Likewise, but an OpenSSH before 8.7 refuses them.
const NEWER_OPTIONS: [&str; 3] = ["ForkAfterAuthentication=no", "SessionType=default", "StdinNull=no"];
/// The pauses before further attempts at a login that was dropped, which double.
const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(4);

static HAS_NEWER_OPTIONS: LazyLock<bool> = LazyLock::new(|| {
    let mut ssh = Command::new("ssh");
    ssh.args(NEWER_OPTIONS.map(|option| format!("-o{option}"))).arg("-V");
    ssh.output().is_ok_and(|output| output.status.success())
});

/// How to reach one host's agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SshTarget {
    pub login: String,
    pub port: Option<u16>,
    pub config: Option<PathBuf>,
    pub agent: String,
}

impl SshTarget {
    /// What the host is called in messages, and in the names of folders.
    pub fn name(&self) -> String {
        self.port.map_or_else(|| self.login.clone(), |port| format!("{}:{port}", self.login))
    }

    /// The ssh command that sends one request to the agent.
    pub fn call(&self, cluster: &str, action: AgentAction) -> JobSpec {
        self.ssh(cluster, action, &[])
    }

    /// An ssh that holds these `-L` and `-R` forwardings for as long as the host has a role running.
    pub fn tunnel(&self, cluster: &str, forwardings: Vec<String>) -> JobSpec {
        // A shared or persistent connection would keep the forwardings after this process has gone.
        JobSpec {
            forwardings,
            ..self.ssh(cluster, AgentAction::Wait, &["ControlMaster=yes", "ControlPersist=no"])
        }
    }

    fn ssh(&self, cluster: &str, action: AgentAction, own_options: &[&str]) -> JobSpec {
        let newer_options = if *HAS_NEWER_OPTIONS { &NEWER_OPTIONS[..] } else { &[] };
        let options = own_options.iter().chain(&OPTIONS).chain(newer_options);
        let mut args: Vec<String> = options.map(|option| format!("-o{option}")).collect();
        args.extend(self.config.iter().map(|path| format!("-F{}", path.display())));
        args.extend(self.port.map(|port| format!("-p{port}")));
        args.extend(["-T", "--", &self.login, REMOTE_COMMAND].map(String::from));
        let request = Request { cluster: cluster.to_owned(), host: self.name(), action };
        let input = format!("{}\n{}\n", self.agent, messages::encode(&request));
        JobSpec { name: self.name(), program: "ssh".into(), args, input: Some(input), ..JobSpec::default() }
    }

    /// Sends a request to the agent, and returns its reports.
    pub fn ask(&self, cluster: &str, action: AgentAction) -> Result<Vec<Report>> {
        let timeout = if let AgentAction::Report(_) = action { GRACE } else { 5 * GRACE };
        let job = self.call(cluster, action);
        let mut output = run(&job, timeout)?;
        // Every request can be repeated safely.
        for pause in BACKOFF.build() {
            if !was_dropped(&output) {
                break;
            }
            thread::sleep(pause);
            output = run(&job, timeout)?;
        }
        // A login script may have printed something first.
        let reply = output.stdout.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        if output.status.success()
            && let Ok(reports) = serde_json::from_slice(reply)
        {
            return Ok(reports);
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        let cause = stderr.trim_end().lines().last().unwrap_or("there was no answer");
        match output.status.code() {
            Some(126 | 127) => bail!("{cause}; put spar's binaries on its PATH, or name their folder as bin"),
            Some(255) => bail!("unreachable: {cause}"),
            _ => bail!("{cause}"),
        }
    }
}

fn run(job: &JobSpec, timeout: Duration) -> Result<Output> {
    let mut ssh = Command::new("ssh");
    ssh.args(&job.args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = ssh.spawn().context("cannot run ssh")?;
    let stdin = child.stdin.take();
    let input = job.input.clone().unwrap_or_default();
    // If ssh does not take it, its own message says why.
    thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
    // A host can answer ssh and still hang, as it does on a stale home directory.
    let pid = Pid::from_child(&child);
    let (done, ended) = mpsc::channel();
    thread::spawn(move || done.send(child.wait_with_output()));
    let Ok(output) = ended.recv_timeout(timeout) else {
        let _ = kill_process(pid, Signal::KILL);
        bail!("unreachable: no answer within {} seconds", timeout.as_secs());
    };
    Ok(output?)
}

/// Whether an sshd hung up, as a busy one does. Only ssh's message tells, since it exits 255 for all its own failures.
fn was_dropped(output: &Output) -> bool {
    const DROPPED: [&str; 3] = ["exchange_identification", "Connection closed by", "Connection reset by"];
    // Behind a bastion, these end in a closed connection too. Repeating a refused login can get the user banned.
    const LASTING: [&str; 7] = [
        "Permission denied",
        "authentication failures",
        "Host key verification failed",
        "Could not resolve",
        "connect to host",
        "open failed",
        "timed out",
    ];
    let stderr = String::from_utf8_lossy(&output.stderr);
    let says = |phrase: &&str| stderr.contains(phrase);
    output.status.code() == Some(255) && DROPPED.iter().any(says) && !LASTING.iter().any(says)
}
