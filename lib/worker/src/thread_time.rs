//! The time that a thread has spent on a core, and in the queue for one.

use std::{
    fs::File,
    ops::{Add, Mul},
    os::unix::fs::FileExt,
    time::Duration,
};

use rustix::time::{ClockId, clock_gettime};
use spar_api::Work;

/// The time for which threads were runnable. Sleep and waits for a server or a lock are no part of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ThreadTime {
    /// Running on a core.
    pub cpu: Duration,
    /// Waiting in the kernel's run queue, while other threads had the cores.
    pub queued: Duration,
}

impl ThreadTime {
    /// The calling thread's, since it began.
    pub fn now() -> Self {
        let cpu = clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default();
        Self { cpu, queued: run_queue_time().unwrap_or_default() }
    }

    /// The calling thread's, since it took this reading.
    pub fn elapsed(self) -> Self {
        let now = Self::now();
        Self { cpu: now.cpu.saturating_sub(self.cpu), queued: now.queued.saturating_sub(self.queued) }
    }

    /// Counts it as time at work.
    pub fn add_to(self, work: &mut Work) {
        work.busy_seconds += self.cpu.as_secs_f64();
        work.queued_seconds += self.queued.as_secs_f64();
    }
}

impl Add for ThreadTime {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { cpu: self.cpu + other.cpu, queued: self.queued + other.queued }
    }
}

impl Mul<u32> for ThreadTime {
    type Output = Self;

    fn mul(self, threads: u32) -> Self {
        Self { cpu: self.cpu * threads, queued: self.queued * threads }
    }
}

/// The second field of Linux's `schedstat`, which is in nanoseconds. None if the kernel does not keep it.
fn run_queue_time() -> Option<Duration> {
    thread_local! {
        static SCHEDSTAT: Option<File> = File::open("/proc/thread-self/schedstat").ok();
    }
    let mut line = [0; 64];
    let length = SCHEDSTAT.with(|file| file.as_ref()?.read_at(&mut line, 0).ok())?;
    let field = str::from_utf8(&line[..length]).ok()?.split(' ').nth(1)?;
    field.parse().ok().map(Duration::from_nanos)
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn waiting_for_another_threads_work_takes_no_cpu_time() {
        const WORK: Duration = Duration::from_millis(100);
        let start = ThreadTime::now();
        let other = thread::spawn(|| while ThreadTime::now().cpu < WORK {});
        other.join().unwrap();
        assert!(start.elapsed().cpu < WORK / 2);
    }
}
