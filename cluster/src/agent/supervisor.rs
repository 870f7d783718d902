//! Keeps one job running until it ends well or is told to stop.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io::{self, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{self, Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use backon::{BackoffBuilder, ExponentialBuilder};
use rustix::process::{Pid, Signal, getpid, getppid, kill_process, set_parent_process_death_signal, setsid};

use super::{
    forwardings::ControlSocket,
    job_folder::{JOB, JobState, LOG, STATE, STOP},
    open_files,
    state_files::{load, save},
    timing::{GRACE, POLL},
};
use crate::messages::{Condition, JobSpec, RESTART_NOTE};

const MAX_BACKOFF: Duration = Duration::from_secs(8);
/// The pauses before the restarts of a job that keeps failing, which double.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_max_delay(MAX_BACKOFF)
    .without_max_times();
/// After a job has run this long, its next failure counts as a first one.
const BACKOFF_RESET: Duration = Duration::from_secs(32);
/// A job that has failed counts as running again once it has lasted this long, so a crash loop never does.
const RECOVERY: Duration = Duration::from_secs(5);
const MAX_LOG_BYTES: u64 = 32 << 20;

/// Runs the job in a folder. Standard error is its log.
pub(crate) fn supervise(folder: &Path) -> Result<()> {
    // Detach from the terminal or the ssh session that started it.
    setsid()?;
    open_files::raise_limit(getpid());
    let Some(job) = load::<JobSpec>(&folder.join(JOB))? else { return Ok(()) };
    let mut restarts = 0;
    let mut backoff = BACKOFF.build();
    let is_stopped = || folder.join(STOP).exists();
    // A full disk must not end the supervision.
    let note = |condition: Condition, restarts: u32| {
        let _ = save(&folder.join(STATE), &JobState { condition, restarts });
    };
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
        if start.elapsed() > BACKOFF_RESET {
            backoff = BACKOFF.build();
        }
        let resume = Instant::now() + backoff.next().unwrap_or(MAX_BACKOFF);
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
    job: &JobSpec,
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
fn connect(job: &JobSpec, is_stopped: &dyn Fn() -> bool) -> Result<Child> {
    let socket = ControlSocket::new()?;
    let mut ssh = launch(job, Some(&socket))?;
    let Err(error) = socket.forward(&job.forwardings, &mut ssh, is_stopped) else { return Ok(ssh) };
    ssh.kill()?;
    // If it had exited by itself, its own status and message say more.
    if ssh.wait()?.code().is_some() { Ok(ssh) } else { Err(error) }
}

/// Waits for `time`, and returns whether the job has run that long without being told to stop.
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

/// The path of a program from the same build as this process, or else its bare name.
pub(crate) fn sibling(program: &str) -> PathBuf {
    let beside = env::current_exe().map(|exe| exe.with_file_name(program));
    beside.ok().filter(|path| path.exists()).unwrap_or_else(|| program.into())
}

fn launch(job: &JobSpec, socket: Option<&ControlSocket>) -> Result<Child> {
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

/// Waits for the job to end. When it is to stop, it gets SIGTERM, and SIGKILL after the grace period.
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
            _ => {
                let _ = rotate(&folder.join(LOG));
            }
        }
        thread::sleep(POLL);
    }
}

/// Copies a large log to `log.old`, and truncates it in place, since the job holds it open.
fn rotate(log: &Path) -> io::Result<()> {
    if fs::metadata(log)?.len() > MAX_LOG_BYTES {
        let _ = fs::copy(log, log.with_extension("old"));
        File::options().write(true).open(log)?.set_len(0)?;
    }
    Ok(())
}

/// Replaces this process with the job's program, which gets SIGTERM if its supervisor is killed.
pub(crate) fn become_job(supervisor: i32, command: &[OsString]) -> Result<()> {
    set_parent_process_death_signal(Some(Signal::TERM))?;
    ensure!(getppid() == Pid::from_raw(supervisor), "the supervisor has gone");
    let (program, args) = command.split_first().context("no program is named")?;
    let error = Command::new(program).args(args).exec();
    let _ = writeln!(io::stderr(), "error: cannot run {}: {error}", program.display());
    process::exit(127)
}
