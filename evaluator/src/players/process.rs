//! An outside engine's process. Nothing that it does can block us, fill our memory or outlive us.

use std::{
    io::{BufRead, BufReader, Read, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};

use super::{Interrupt, Trouble};

const MAX_LINE_BYTES: u64 = 64 << 10;
/// Far more than the most talkative engine says about one move.
const MAX_BYTES_PER_ANSWER: usize = 4 << 20;

/// How the reason for a forfeit on time begins. Journals keep only the reason, so these words must not change.
pub(crate) const TIMEOUT_REASON: &str = "it gave no answer within";

pub(super) struct Process {
    child: Child,
    /// Waits for the end of its input, which comes even if we are killed, and then kills the engine's group.
    watchdog: Option<Child>,
    input: Sender<String>,
    output: Receiver<String>,
    /// Its last words on standard error, which usually say why it died.
    complaint: Arc<Mutex<String>>,
}

/// Overlong lines come in pieces.
fn lines(stream: impl Read) -> impl Iterator<Item = String> {
    let mut stream = BufReader::new(stream);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let length = stream.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).ok()?;
        (length > 0).then(|| String::from_utf8_lossy(&line).into_owned())
    })
}

/// An engine's words, fit for a log or a file.
pub(super) fn quote(text: &str) -> String {
    format!("{:?}", text.trim().chars().take(120).collect::<String>())
}

impl Process {
    pub fn start(command: &[String]) -> Result<Self, Trouble> {
        let mut starter = Command::new(&command[0]);
        // A group of its own, so that killing it also kills whatever it has started.
        starter
            .args(&command[1..])
            .env_remove(spar_protocol::TOKEN_VARIABLE)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        let mut child = starter
            .spawn()
            .map_err(|error| Trouble::Forfeit(format!("cannot start {:?}: {error}", command[0])))?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three streams are piped")
        };
        let mut watchdog = Command::new("sh");
        watchdog
            .args(["-c", "read _; kill -9 0"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let watchdog = watchdog.process_group(child.id().cast_signed()).spawn().ok();
        let ((input, to_write), (read, output)) =
            (crossbeam_channel::bounded::<String>(4096), crossbeam_channel::bounded(64));
        let complaint = Arc::<Mutex<String>>::default();
        let latest = complaint.clone();
        thread::spawn(move || to_write.iter().try_for_each(|line| stdin.write_all(line.as_bytes())));
        thread::spawn(move || lines(stdout).try_for_each(|line| read.send(line)));
        thread::spawn(move || {
            lines(stderr).filter(|line| !line.trim().is_empty()).for_each(|line| *latest.lock() = line)
        });
        Ok(Self { child, watchdog, input, output, complaint })
    }

    /// If the engine is dead or not reading, the wait for its answer finds that out.
    pub fn send(&self, line: &str) {
        let _ = self.input.try_send(format!("{line}\n"));
    }

    /// Reads until `pick` takes a line.
    pub fn expect<T>(
        &mut self,
        timeout: Duration,
        interrupt: Interrupt<'_>,
        mut pick: impl FnMut(&str) -> Option<T>,
    ) -> Result<T, Trouble> {
        let (start, mut bytes) = (Instant::now(), 0);
        while !interrupt() {
            match self.output.recv_timeout(Duration::from_millis(20)) {
                Ok(line) => match pick(line.trim()) {
                    Some(picked) => return Ok(picked),
                    // A line costs something even if it is empty.
                    None => bytes += line.len() + 16,
                },
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(self.exit_reason()),
            }
            if bytes > MAX_BYTES_PER_ANSWER {
                return Err(Trouble::Forfeit("it flooded its output without answering".into()));
            }
            if start.elapsed() > timeout {
                return Err(Trouble::Forfeit(format!(
                    "{TIMEOUT_REASON} {}",
                    humantime::format_duration(timeout)
                )));
            }
        }
        Err(Trouble::Interrupted)
    }

    fn exit_reason(&self) -> Trouble {
        // Its last words may still be on their way.
        thread::sleep(Duration::from_millis(30));
        match self.complaint.lock().as_str() {
            "" => Trouble::Forfeit("it exited".into()),
            words => Trouble::Forfeit(format!("it exited, saying {}", quote(words))),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // A moment to quit by itself. The child is reaped only after the kill, so the group's id cannot be reused.
        self.send("quit");
        let deadline = Instant::now() + Duration::from_millis(100);
        while Instant::now() < deadline && self.output.recv_deadline(deadline).is_ok() {}
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = self.watchdog.as_mut().map(Child::wait);
    }
}
