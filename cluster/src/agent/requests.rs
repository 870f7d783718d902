//! What runs on a host, at the other end of ssh: one request in, and one reply out.

use std::{
    io::{self, BufRead, Read, Write},
    thread,
};

use anyhow::{Context, Result};

use super::{
    jobs::Jobs,
    open_files,
    state_dir::ClusterDir,
    timing::{POLL, SETTLING},
};
use crate::messages::{self, AgentAction, CAUSE_LINES, Request};

const MAX_REQUEST_BYTES: u64 = 16 << 20;

/// Reads a request from standard input, and answers it on standard output.
pub(crate) fn answer() -> Result<()> {
    let mut line = String::new();
    io::stdin().lock().take(MAX_REQUEST_BYTES).read_line(&mut line)?;
    let Request { cluster, host, action } =
        messages::decode(line.as_bytes()).context("spar-agent cannot read the request")?;
    let jobs = ClusterDir::new(&cluster)?.roles(&host)?;
    let mut lines = CAUSE_LINES;
    match action {
        AgentAction::Up(wanted) => {
            if jobs.converge(&wanted)? {
                thread::sleep(SETTLING);
            }
        }
        AgentAction::Report(count) => lines = count,
        AgentAction::Down => jobs.stop_all()?,
        AgentAction::Wait => return wait(&jobs),
    }
    Ok(writeln!(io::stdout(), "\n{}", serde_json::to_string(&jobs.reports(lines))?)?)
}

/// Keeps a tunnel's ssh session open for as long as a job is running here.
fn wait(jobs: &Jobs) -> Result<()> {
    open_files::raise_limit_of_sshd();
    let caller = thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let mut quiet_seconds = 0;
    // A job that is being replaced is away for a moment.
    while quiet_seconds < 2 && !caller.is_finished() {
        quiet_seconds = if jobs.any_is_running() { 0 } else { quiet_seconds + 1 };
        // Writing makes sshd notice a connection that has died, and free its ports.
        writeln!(io::stdout())?;
        for _ in 0..10 {
            if caller.is_finished() {
                break;
            }
            thread::sleep(POLL);
        }
    }
    Ok(())
}
