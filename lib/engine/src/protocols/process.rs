//! An outside engine's process. Nothing that it does can block spar, fill its memory or outlive it.

use std::{
    io::{BufReader, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};

use super::lines;
use crate::{MoveError, ShouldStop};

/// Far more than the most talkative engine says about one move.
const MAX_BYTES_PER_REPLY: usize = 4 << 20;
/// Added to each line's length, so that a flood of empty lines soon reaches the limit too.
const LINE_OVERHEAD_BYTES: usize = 16;

/// Dropping it kills the engine, and every process that the engine has started.
pub(super) struct Process {
    child: Child,
    watchdog: Option<Child>,
    input: Sender<String>,
    output: Receiver<String>,
    /// It usually says why the engine died.
    last_stderr_line: Arc<Mutex<String>>,
    /// How long each reply may take.
    timeout: Duration,
}

/// An engine's output, shortened and escaped for a log or a file.
pub(super) fn quote(text: &str) -> String {
    format!("{:?}", text.trim().chars().take(120).collect::<String>())
}

/// A shell in the engine's process group, which kills that group when its own input closes. That happens even if spar
/// is killed with SIGKILL.
fn start_watchdog(engine: &Child) -> Option<Child> {
    Command::new("sh")
        .args(["-c", "read _; kill -9 0"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(engine.id().cast_signed())
        .spawn()
        .ok()
}

impl Process {
    pub fn start(command: &[String], timeout: Duration) -> Result<Self, MoveError> {
        let mut child = Command::new(&command[0])
            .args(&command[1..])
            .env_remove(spar_api::TOKEN_VARIABLE)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // A group of its own, so that killing it also kills whatever it has started.
            .process_group(0)
            .spawn()
            .map_err(|error| MoveError::Forfeit(format!("cannot start {:?}: {error}", command[0])))?;
        let watchdog = start_watchdog(&child);

        let mut stdin = child.stdin.take().expect("it is piped");
        let (input, to_write) = crossbeam_channel::bounded::<String>(4096);
        thread::spawn(move || {
            for line in to_write {
                if stdin.write_all(line.as_bytes()).is_err() {
                    break;
                }
            }
        });

        let stdout = child.stdout.take().expect("it is piped");
        let (read, output) = crossbeam_channel::bounded(64);
        thread::spawn(move || {
            for line in lines::read_in_pieces(BufReader::new(stdout)) {
                if read.send(line).is_err() {
                    break;
                }
            }
        });

        let stderr = child.stderr.take().expect("it is piped");
        let last_stderr_line = Arc::<Mutex<String>>::default();
        let latest = last_stderr_line.clone();
        thread::spawn(move || {
            for line in lines::read_in_pieces(BufReader::new(stderr)) {
                if !line.trim().is_empty() {
                    *latest.lock() = line;
                }
            }
        });
        Ok(Self { child, watchdog, input, output, last_stderr_line, timeout })
    }

    /// Never blocks or fails. If the engine is dead or not reading, the wait for its reply finds that out.
    pub fn send(&self, line: &str) {
        let _ = self.input.try_send(format!("{line}\n"));
    }

    /// Reads lines until `parse` accepts one. An engine that exits, floods its output or takes too long forfeits.
    pub fn wait_for<T>(
        &mut self,
        should_stop: ShouldStop<'_>,
        mut parse: impl FnMut(&str) -> Option<T>,
    ) -> Result<T, MoveError> {
        let start = Instant::now();
        let mut skipped_bytes = 0;
        while !should_stop() {
            match self.output.recv_timeout(Duration::from_millis(20)) {
                Ok(line) => match parse(line.trim()) {
                    Some(reply) => return Ok(reply),
                    None => skipped_bytes += line.len() + LINE_OVERHEAD_BYTES,
                },
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(self.exit_error()),
            }
            if skipped_bytes > MAX_BYTES_PER_REPLY {
                return Err(MoveError::Forfeit("it flooded its output without answering".into()));
            }
            if start.elapsed() > self.timeout {
                return Err(MoveError::TimedOut(self.timeout));
            }
        }
        Err(MoveError::Interrupted)
    }

    fn exit_error(&self) -> MoveError {
        // The thread that reads standard error may not have seen the last line yet.
        thread::sleep(Duration::from_millis(30));
        match self.last_stderr_line.lock().as_str() {
            "" => MoveError::Forfeit("it exited".into()),
            line => MoveError::Forfeit(format!("it exited, saying {}", quote(line))),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It gets a moment to quit by itself. It is reaped only after the kill, so the group's id cannot be reused.
        self.send("quit");
        let deadline = Instant::now() + Duration::from_millis(100);
        while Instant::now() < deadline && self.output.recv_deadline(deadline).is_ok() {}
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.wait();
        }
    }
}
