//! Adds a tunnel's forwardings to its ssh, once that has logged in.
//!
//! The user's config may have forwardings of its own, which fail if their ports are taken. `ClearAllForwardings`
//! drops them, but those of the command line too. So the tunnel's are requested later, through a control socket.

use std::{
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::timing::{GRACE, POLL};

/// The socket of one ssh. It is removed when this is dropped, and the connection goes on.
pub(crate) struct ControlSocket(TempDir);

impl ControlSocket {
    pub fn new() -> Result<Self> {
        // Not in TMPDIR or the job's folder, because a socket's path may have only about 100 bytes.
        let mut folder = tempfile::Builder::new();
        let folder = folder.prefix("spar-").permissions(Permissions::from_mode(0o700)).tempdir_in("/tmp");
        folder.map(Self).context("cannot make a folder in /tmp for ssh's control socket")
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("ssh")
    }

    /// The argument that names it to ssh.
    pub fn argument(&self) -> String {
        format!("-S{}", self.path().display())
    }

    /// Waits for `ssh` to log in, and gives it these `-L` and `-R` forwardings, unless it ends or is to be stopped first.
    pub fn forward(
        &self,
        forwardings: &[String],
        ssh: &mut Child,
        is_stopped: &dyn Fn() -> bool,
    ) -> Result<()> {
        let start = Instant::now();
        while !self.path().exists() {
            if is_stopped() || ssh.try_wait()?.is_some() {
                return Ok(());
            }
            ensure!(start.elapsed() < GRACE, "ssh has not logged in within {} seconds", GRACE.as_secs());
            thread::sleep(POLL);
        }
        self.request(forwardings)
    }

    fn request(&self, forwardings: &[String]) -> Result<()> {
        let mut request = Command::new("ssh");
        // The socket decides where this goes, and the host's name is not used.
        request.args(["-F/dev/null", "-Oforward", &self.argument()]).args(forwardings).arg("tunnel");
        let output = request.stdin(Stdio::null()).output().context("cannot run ssh")?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "{}; free that port or choose another `port`, and check that the host's sshd allows TCP forwarding",
            stderr.lines().next().unwrap_or("ssh cannot forward a port").trim_end()
        );
        Ok(())
    }
}
