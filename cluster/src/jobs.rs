//! Supervised processes on this machine, each with a folder of its own.
//!
//! A job runs for exactly as long as its lock is held, and is asked to stop by a file. No process id is ever
//! trusted, so a reboot or a reused id cannot confuse it.

use std::{
    collections::BTreeMap,
    env, fmt,
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    layout::SERVER,
    ssh::MAX_LOGINS,
    state::{child, load, make_private, save},
    supervisor::{self, Condition, JOB, LOG, STATE, STOP, State},
};

const LOCK: &str = "lock";
/// Of a log's end, this much is searched for lines.
const MAX_TAIL_BYTES: u64 = 4 << 20;

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Job {
    pub name: String,
    /// Beside the agent, or else on the PATH.
    pub program: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Written to its standard input, which then stays open.
    pub input: Option<String>,
    /// For a tunnel, the `-L` and `-R` arguments to add once its ssh has logged in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forwardings: Vec<String>,
}

impl Job {
    pub fn is_tunnel(&self) -> bool {
        !self.forwardings.is_empty()
    }
}

/// As a person would type it.
impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = |word: &str| {
            let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=:,./@".contains(c));
            if is_plain { word.to_owned() } else { shlex::try_quote(word).unwrap_or_default().into_owned() }
        };
        self.env.iter().try_for_each(|(name, value)| write!(f, "{name}={} ", quote(value)))?;
        f.write_str(&self.program)?;
        self.args.iter().try_for_each(|arg| write!(f, " {}", quote(arg)))?;
        if self.is_tunnel() {
            write!(f, "\n  # and then, through its control socket: {}", self.forwardings.join(" "))?;
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub name: String,
    pub state: Condition,
    pub restarts: u32,
    /// Its last lines.
    pub log: Vec<String>,
}

pub(crate) struct Jobs(PathBuf);

/// A program from the same build as this process.
pub(crate) fn sibling(program: &str) -> PathBuf {
    let beside = env::current_exe().map(|exe| exe.with_file_name(program));
    beside.ok().filter(|path| path.exists()).unwrap_or_else(|| program.into())
}

fn is_running(folder: &Path) -> bool {
    File::open(folder.join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

fn state(folder: &Path) -> State {
    // In this order, because a supervisor writes its last state before it lets go.
    let is_running = is_running(folder);
    let saved = load(&folder.join(STATE)).ok().flatten();
    let saved = saved.unwrap_or(State { condition: Condition::Running, restarts: 0 });
    let has_ended = matches!(saved.condition, Condition::Finished | Condition::Stopped | Condition::Failed);
    if is_running || has_ended { saved } else { State { condition: Condition::Lost, ..saved } }
}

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
    pub fn converge(&self, wanted: &[Job]) -> Result<bool> {
        let is_wanted = |folder: &PathBuf| {
            load(&folder.join(JOB)).ok().flatten().is_some_and(|job: Job| wanted.contains(&job))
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
        let deadline = Instant::now() + 2 * supervisor::GRACE;
        while self.folders().iter().filter(is_connecting).count() > count && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// Their logs stay.
    pub fn stop_all(&self) -> Result<()> {
        stop(&self.folders())
    }

    pub fn reports(&self, lines: usize) -> Vec<Report> {
        let report = |folder: PathBuf| {
            let State { condition, restarts } = state(&folder);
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

fn start(folder: &Path, job: &Job) -> Result<()> {
    make_private(folder)?;
    let lock = File::options().create(true).append(true).open(folder.join(LOCK))?;
    // Someone who only looks holds it for a moment.
    let is_ours = |_| lock.try_lock().inspect_err(|_| thread::sleep(Duration::from_millis(20))).is_ok();
    ensure!((0..50).any(is_ours), "someone else has just started it");
    for stale in [STOP, STATE] {
        let _ = fs::remove_file(folder.join(stale));
    }
    save(&folder.join(JOB), job)?;
    if job.is_tunnel() {
        save(&folder.join(STATE), &State { condition: Condition::Connecting, restarts: 0 })?;
    }
    let log = File::options().create(true).append(true).open(folder.join(LOG))?;
    // The lock passes to the supervisor as its standard input, so it is never free in between.
    let mut supervisor = Command::new(sibling("spar-agent"));
    supervisor.arg("supervise").arg(folder).stdin(lock).stdout(Stdio::null()).stderr(log);
    supervisor.spawn().map(drop).context("cannot run spar-agent")
}

/// The server goes last, so that the others can still save.
fn stop(folders: &[PathBuf]) -> Result<()> {
    let (last, first): (Vec<_>, Vec<_>) = folders.iter().partition(|folder| folder.ends_with(SERVER));
    for group in [first, last] {
        for folder in group.iter().filter(|folder| is_running(folder)) {
            // Renaming needs no room on the disk.
            fs::rename(folder.join(JOB), folder.join(STOP))
                .or_else(|_| File::create(folder.join(STOP)).map(drop))?;
        }
        let deadline = Instant::now() + 2 * supervisor::GRACE;
        while let Some(folder) = group.iter().find(|folder| is_running(folder)) {
            ensure!(Instant::now() < deadline, "the job in {} does not stop", folder.display());
            thread::sleep(Duration::from_millis(50));
        }
        // These hold the token.
        for file in group.iter().flat_map(|folder| [folder.join(JOB), folder.join(STOP)]) {
            let _ = fs::remove_file(file);
        }
    }
    Ok(())
}

fn tail(path: &Path, count: usize) -> std::io::Result<Vec<String>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(MAX_TAIL_BYTES)))?;
    file.take(MAX_TAIL_BYTES).read_to_end(&mut bytes)?;
    let mut lines: Vec<String> =
        String::from_utf8_lossy(&bytes).lines().rev().take(count).map(String::from).collect();
    lines.reverse();
    Ok(lines)
}
