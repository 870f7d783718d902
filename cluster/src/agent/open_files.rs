//! The limit on open files. It is often 1,024, and each connection through a tunnel takes one at both ends.

use std::fs;

use rustix::process::{Pid, Resource, Rlimit, getppid, prlimit};

/// More than ssh can use. Some programs close every possible descriptor as they start, and a hard limit can be 2^30.
const ENOUGH: u64 = 65_536;

/// Raises a process's soft limit towards its hard one. If it cannot, the process works within the old one.
pub(crate) fn raise_limit(process: Pid) {
    let Some((soft, hard)) = limits(process) else { return };
    let raised = Rlimit { current: Some(hard.min(ENOUGH).max(soft)), maximum: Some(hard) };
    let _ = prlimit(Some(process), Resource::Nofile, raised);
}

/// sshd serves each connection from a process of the user's own, which is the parent of the remote command.
pub(crate) fn raise_limit_of_sshd() {
    let Some(parent) = getppid() else { return };
    if read(parent, "comm").is_some_and(|name| name.starts_with("sshd")) {
        raise_limit(parent);
    }
}

/// A process's soft and hard limit. rustix's `prlimit` cannot read them without setting them.
fn limits(process: Pid) -> Option<(u64, u64)> {
    let table = read(process, "limits")?;
    let row = table.lines().find_map(|line| line.strip_prefix("Max open files"))?;
    let mut numbers = row.split_whitespace().map_while(|word| word.parse().ok());
    numbers.next().zip(numbers.next())
}

fn read(process: Pid, file: &str) -> Option<String> {
    fs::read_to_string(format!("/proc/{}/{file}", process.as_raw_nonzero())).ok()
}
