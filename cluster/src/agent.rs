//! What runs on a host, at the other end of ssh: one request in, and one reply out.

use std::{
    io::{self, BufRead, Read, Write},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{
    jobs::{Job, Jobs},
    open_files,
    state::{self, ClusterDir},
    table::CAUSE_LINES,
};

const MAX_REQUEST_BYTES: u64 = 16 << 20;
/// Long enough to see a wrong flag or a missing library.
pub(crate) const SETTLING: Duration = Duration::from_millis(1500);

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub cluster: String,
    /// Hosts may share a home directory.
    pub host: String,
    pub action: Action,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    /// Make these the jobs that run, and leave alone those that already do.
    Up(Vec<Job>),
    /// Report, with so many lines of each log.
    Report(usize),
    Down,
    /// Return when no job runs any more, or when the caller has gone.
    Wait,
}

/// Reads a request from standard input, and answers it on standard output.
pub(crate) fn answer() -> Result<()> {
    let mut line = String::new();
    io::stdin().lock().take(MAX_REQUEST_BYTES).read_line(&mut line)?;
    let Request { cluster, host, action } =
        state::decode(line.as_bytes()).context("spar-agent cannot read the request")?;
    let jobs = ClusterDir::new(&cluster)?.roles(&host)?;
    let mut lines = CAUSE_LINES;
    match action {
        Action::Up(wanted) => {
            if jobs.converge(&wanted)? {
                thread::sleep(SETTLING);
            }
        }
        Action::Report(count) => lines = count,
        Action::Down => jobs.stop_all()?,
        Action::Wait => return wait(&jobs),
    }
    Ok(writeln!(io::stdout(), "\n{}", serde_json::to_string(&jobs.reports(lines))?)?)
}

fn wait(jobs: &Jobs) -> Result<()> {
    open_files::raise_limit_of_sshd();
    let caller = thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let mut quiet_seconds = 0;
    // A job that is being replaced is away for a moment.
    while quiet_seconds < 2 && !caller.is_finished() {
        quiet_seconds = if jobs.any_is_running() { 0 } else { quiet_seconds + 1 };
        // Writing makes sshd notice a connection that has died, and free its ports.
        writeln!(io::stdout())?;
        (0..10).filter(|_| !caller.is_finished()).for_each(|_| thread::sleep(Duration::from_millis(100)));
    }
    Ok(())
}
