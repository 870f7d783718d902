//! The waits and limits that the agent, its supervisors and their callers must agree on.

use std::time::Duration;

/// The grace period: a job gets this long to save before it is killed.
pub(crate) const GRACE: Duration = Duration::from_secs(30);
/// How often a supervisor checks on its job, and for a request to stop.
pub(crate) const POLL: Duration = Duration::from_millis(100);
/// The wait between starting a job and reporting on it: long enough to see a wrong flag or a missing library.
pub(crate) const SETTLING: Duration = Duration::from_millis(1500);
/// The most ssh logins at once. The hosts may share a bastion, and by default its sshd drops some logins once 10 are
/// under way (`MaxStartups`).
pub(crate) const MAX_LOGINS: usize = 8;
