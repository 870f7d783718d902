//! Supervised processes on this machine, each with a folder of its own.
//!
//! A job runs for exactly as long as its lock is held, and is asked to stop by a file. No process id is ever
//! trusted, so a reboot or a reused id cannot confuse it.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    job_folder::{JOB, JobState, LOCK, LOG, STATE, STOP, is_running, state},
    state_files::{child, load, make_private, save},
    supervisor::sibling,
    timing::{GRACE, MAX_LOGINS},
};
use crate::messages::{Condition, JobSpec, Report, SERVER};

/// Only this many bytes at the end of a log are read for a report.
const MAX_TAIL_BYTES: u64 = 4 << 20;

/// A folder that holds one subfolder for each job.
pub(crate) struct Jobs(PathBuf);

impl Jobs {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    fn folders(&self) -> Vec<PathBuf> {
        let mut folders: Vec<_> =
            fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        folders.sort();
        folders
    }

    pub fn any_is_running(&self) -> bool {
        self.folders().iter().any(|folder| is_running(folder))
    }

    /// Stops the jobs that are not wanted as they are, and starts those that are missing. Returns whether any started.
    /// Each tunnel has by then connected, or failed to.
    pub fn converge(&self, wanted: &[JobSpec]) -> Result<bool> {
        let is_wanted = |folder: &PathBuf| {
            load(&folder.join(JOB)).ok().flatten().is_some_and(|job: JobSpec| wanted.contains(&job))
        };
        let unwanted: Vec<_> = self.folders().into_iter().filter(|folder| !is_wanted(folder)).collect();
        stop(&unwanted)?;
        for folder in unwanted.iter().filter(|folder| !wanted.iter().any(|job| folder.ends_with(&job.name))) {
            fs::remove_dir_all(folder)?;
        }
        let mut any_started = false;
        for job in wanted {
            let folder = child(&self.0, &job.name)?;
            if !is_running(&folder) {
                self.wait_until_connecting_at_most(MAX_LOGINS - 1);
                start(&folder, job).with_context(|| format!("cannot start {}", job.name))?;
                any_started = true;
            }
        }
        self.wait_until_connecting_at_most(0);
        Ok(any_started)
    }

    fn wait_until_connecting_at_most(&self, count: usize) {
        let is_connecting = |folder: &&PathBuf| state(folder).condition == Condition::Connecting;
        // A supervisor gives up on a login sooner, but on a full disk it cannot say so.
        let deadline = Instant::now() + 2 * GRACE;
        while self.folders().iter().filter(is_connecting).count() > count && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// Stops every job, and keeps the logs.
    pub fn stop_all(&self) -> Result<()> {
        stop(&self.folders())
    }

    pub fn reports(&self, lines: usize) -> Vec<Report> {
        let report = |folder: PathBuf| {
            let JobState { condition, restarts } = state(&folder);
            Report {
                name: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                state: condition,
                restarts,
                log: tail(&folder.join(LOG), lines).unwrap_or_default(),
            }
        };
        self.folders().into_iter().map(report).collect()
    }
}

fn start(folder: &Path, job: &JobSpec) -> Result<()> {
    make_private(folder)?;
    let lock = File::options().create(true).append(true).open(folder.join(LOCK))?;
    take_lock(&lock)?;
    for stale in [STOP, STATE] {
        let _ = fs::remove_file(folder.join(stale));
    }
    save(&folder.join(JOB), job)?;
    if job.is_tunnel() {
        save(&folder.join(STATE), &JobState { condition: Condition::Connecting, restarts: 0 })?;
    }
    let log = File::options().create(true).append(true).open(folder.join(LOG))?;
    // The lock passes to the supervisor as its standard input, so it is never free in between.
    let mut supervisor = Command::new(sibling("spar-agent"));
    supervisor.arg("supervise").arg(folder).stdin(lock).stdout(Stdio::null()).stderr(log);
    supervisor.spawn().map(drop).context("cannot run spar-agent")
}

/// Tries for a second, since a process that checks whether the job is running holds the lock for a moment.
fn take_lock(lock: &File) -> Result<()> {
    for _ in 0..50 {
        if lock.try_lock().is_ok() {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(20));
    }
    bail!("someone else has just started it")
}

/// Stops the jobs in these folders. The server goes last, so that the others can still save.
fn stop(folders: &[PathBuf]) -> Result<()> {
    let (last, first): (Vec<_>, Vec<_>) = folders.iter().partition(|folder| folder.ends_with(SERVER));
    for group in [first, last] {
        for folder in group.iter().filter(|folder| is_running(folder)) {
            // Renaming needs no room on the disk.
            if fs::rename(folder.join(JOB), folder.join(STOP)).is_err() {
                File::create(folder.join(STOP))?;
            }
        }
        let deadline = Instant::now() + 2 * GRACE;
        while let Some(folder) = group.iter().find(|folder| is_running(folder)) {
            ensure!(Instant::now() < deadline, "the job in {} does not stop", folder.display());
            thread::sleep(Duration::from_millis(50));
        }
        // These files hold the token.
        for file in group.iter().flat_map(|folder| [folder.join(JOB), folder.join(STOP)]) {
            let _ = fs::remove_file(file);
        }
    }
    Ok(())
}

fn tail(path: &Path, count: usize) -> std::io::Result<Vec<String>> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(MAX_TAIL_BYTES)))?;
    file.take(MAX_TAIL_BYTES).read_to_end(&mut bytes)?;
    let mut lines: Vec<String> =
        String::from_utf8_lossy(&bytes).lines().rev().take(count).map(String::from).collect();
    lines.reverse();
    Ok(lines)
}
