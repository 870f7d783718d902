//! Keeps one job running until it ends well or is told to stop.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{self, Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, getpid, getppid, kill_process, set_parent_process_death_signal, setsid};
use serde::{Deserialize, Serialize};

use crate::{
    forwardings::ControlSocket,
    jobs::{Job, sibling},
    open_files,
    state::{load, save},
};

pub(crate) const JOB: &str = "job.json";
pub(crate) const STATE: &str = "state.json";
pub(crate) const STOP: &str = "stop";
pub(crate) const LOG: &str = "log";
/// A job gets this long to save before it is killed.
pub(crate) const GRACE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const MAX_LOG_BYTES: u64 = 32 << 20;
/// A job that has failed counts as running again once it has lasted this long, so a crash loop never does.
const RECOVERY: Duration = Duration::from_secs(5);
/// How a supervisor's note of a restart begins, in the log.
pub(crate) const RESTART_NOTE: &str = "spar-agent: starting";
pub(crate) const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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

/// What a supervisor says of its job.
#[derive(Serialize, Deserialize)]
pub(crate) struct State {
    pub condition: Condition,
    pub restarts: u32,
}

/// Runs the job in a folder. Standard error is its log.
pub(crate) fn supervise(folder: &Path) -> Result<()> {
    // Away from the terminal or the ssh session that started it.
    setsid()?;
    open_files::raise_limit(getpid());
    let Some(job) = load::<Job>(&folder.join(JOB))? else { return Ok(()) };
    let (mut restarts, mut pause) = (0, Duration::from_millis(500));
    let is_stopped = || folder.join(STOP).exists();
    // A full disk must not end the supervision.
    let note =
        |condition: Condition, restarts: u32| drop(save(&folder.join(STATE), &State { condition, restarts }));
    let end = loop {
        let start = Instant::now();
        let recovery = if restarts == 0 { Duration::ZERO } else { RECOVERY };
        let ended = attempt(&job, folder, recovery, &is_stopped, || note(Condition::Running, restarts));
        match ended.as_ref().ok().and_then(ExitStatus::code) {
            _ if is_stopped() => break Condition::Stopped,
            Some(0) => break Condition::Finished,
            // A usage or config error, or a missing program or library.
            Some(2 | 126 | 127) => break Condition::Failed,
            _ => restarts += 1,
        }
        if let Err(error) = &ended {
            let _ = writeln!(io::stderr(), "{error:#}");
        }
        note(Condition::Restarting, restarts);
        pause = if start.elapsed() > 4 * LONGEST_PAUSE {
            Duration::from_secs(1)
        } else {
            (2 * pause).min(LONGEST_PAUSE)
        };
        let resume = Instant::now() + pause;
        while Instant::now() < resume && !is_stopped() {
            thread::sleep(POLL);
        }
        if is_stopped() {
            break Condition::Stopped;
        }
        let cause = ended.map_or_else(|_| "that error".to_owned(), |status| status.to_string());
        let _ = writeln!(io::stderr(), "{RESTART_NOTE} {} again after {cause}", job.name);
    };
    note(end, restarts);
    let _ = fs::remove_file(folder.join(JOB));
    Ok(())
}

/// Runs the job once, and calls `on_running` if it lasts for `recovery`.
fn attempt(
    job: &Job,
    folder: &Path,
    recovery: Duration,
    is_stopped: &dyn Fn() -> bool,
    on_running: impl FnOnce(),
) -> Result<ExitStatus> {
    let mut child = if job.is_tunnel() { connect(job, is_stopped)? } else { launch(job, None)? };
    if lasts(&mut child, recovery, is_stopped)? {
        on_running();
    }
    watch(child, folder, is_stopped)
}

/// Launches a tunnel's ssh. On return it has its forwardings, or has ended, or is to be stopped.
fn connect(job: &Job, is_stopped: &dyn Fn() -> bool) -> Result<Child> {
    let socket = ControlSocket::new()?;
    let mut ssh = launch(job, Some(&socket))?;
    let Err(error) = socket.forward(&job.forwardings, &mut ssh, is_stopped) else { return Ok(ssh) };
    ssh.kill()?;
    // If it had exited by itself, its own status and message say more.
    if ssh.wait()?.code().is_some() { Ok(ssh) } else { Err(error) }
}

/// Whether a job runs for so long, and is not told to stop.
fn lasts(child: &mut Child, time: Duration, is_stopped: &dyn Fn() -> bool) -> Result<bool> {
    let start = Instant::now();
    while child.try_wait()?.is_none() && !is_stopped() {
        if start.elapsed() >= time {
            return Ok(true);
        }
        thread::sleep(POLL);
    }
    Ok(false)
}

fn launch(job: &Job, socket: Option<&ControlSocket>) -> Result<Child> {
    // This name still works after an upgrade has replaced the file.
    let mut command = Command::new("/proc/self/exe");
    command.args(["become", &process::id().to_string(), "--"]).arg(sibling(&job.program));
    command
        .env_remove("SPAR_TOKEN_FILE")
        .args(socket.map(ControlSocket::argument))
        .args(&job.args)
        .envs(&job.env)
        .stdin(Stdio::piped())
        .stdout(Stdio::null());
    let mut child = command.spawn().with_context(|| format!("cannot start {}", job.program))?;
    if let Some((stdin, input)) = child.stdin.as_mut().zip(job.input.as_ref()) {
        // If it does not take this, its own message says why.
        let _ = stdin.write_all(input.as_bytes());
    }
    Ok(child)
}

fn watch(mut child: Child, folder: &Path, is_stopped: &dyn Fn() -> bool) -> Result<ExitStatus> {
    let mut asked: Option<Instant> = None;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        match asked {
            Some(asked) if asked.elapsed() > GRACE => child.kill()?,
            None if is_stopped() => {
                kill_process(Pid::from_child(&child), Signal::TERM)?;
                asked = Some(Instant::now());
            }
            _ => drop(rotate(&folder.join(LOG))),
        }
        thread::sleep(POLL);
    }
}

/// The job appends to the file that it was given, so that file is emptied in place.
fn rotate(log: &Path) -> io::Result<()> {
    if fs::metadata(log)?.len() > MAX_LOG_BYTES {
        let _ = fs::copy(log, log.with_extension("old"));
        File::options().write(true).open(log)?.set_len(0)?;
    }
    Ok(())
}

/// Becomes the job's program, which then gets SIGTERM should its supervisor be killed.
pub(crate) fn become_job(supervisor: i32, command: &[OsString]) -> Result<()> {
    set_parent_process_death_signal(Some(Signal::TERM))?;
    ensure!(getppid() == Pid::from_raw(supervisor), "the supervisor has gone");
    let (program, args) = command.split_first().context("no program is named")?;
    let error = Command::new(program).args(args).exec();
    let _ = writeln!(io::stderr(), "error: cannot run {}: {error}", program.display());
    process::exit(127)
}
