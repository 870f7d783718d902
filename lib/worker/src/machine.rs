//! What this process uses of its machine, and how much of the machine is idle. The server tells from these whether
//! other programs take the cores.

use std::{
    fs,
    sync::LazyLock,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustix::{
    thread::{CpuSet, sched_getaffinity},
    time::{ClockId, clock_gettime},
};
use spar_api::Work;

/// The kernel counts idle time in hundredths of a second, so a much shorter period would be mostly rounding.
const IDLE_PERIOD: Duration = Duration::from_secs(1);

/// Containers have host names of their own, but share their kernel's boot id.
static MACHINE: LazyLock<Option<u32>> = LazyLock::new(|| {
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    u32::from_str_radix(boot_id.get(..8)?, 16).ok()
});

static SAMPLER: LazyLock<Mutex<Sampler>> = LazyLock::new(Mutex::default);

/// Adds to `work` the CPU time that this process has used since any of its roles last called this, so that none is
/// counted twice. Also sets what `work` says about the machine.
pub fn sample_machine(work: &mut Work) {
    let mut sampler = SAMPLER.lock();
    work.process_seconds += sampler.take_process_time().as_secs_f64();
    work.idle_share = sampler.idle_share();
    work.machine = *MACHINE;
}

#[derive(Default)]
struct Sampler {
    counted_process_time: Duration,
    period_start: Option<(Instant, Ticks)>,
    /// Over the last whole period.
    idle_share: Option<f64>,
}

impl Sampler {
    fn take_process_time(&mut self) -> Duration {
        let total = clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default();
        let counted = std::mem::replace(&mut self.counted_process_time, total);
        total.saturating_sub(counted)
    }

    fn idle_share(&mut self) -> Option<f64> {
        if self.period_start.is_none_or(|(start, _)| start.elapsed() >= IDLE_PERIOD) {
            let ticks = Ticks::read()?;
            let earlier = self.period_start.replace((Instant::now(), ticks));
            self.idle_share = earlier.and_then(|(_, earlier)| ticks.idle_share_since(earlier));
        }
        self.idle_share
    }
}

/// The clock ticks since boot, summed over some cores.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Ticks {
    idle: u64,
    all: u64,
}

impl Ticks {
    /// Those of the cores that the calling thread may run on.
    fn read() -> Option<Self> {
        let allowed = sched_getaffinity(None).ok()?;
        let stat = fs::read_to_string("/proc/stat").ok()?;
        Some(Self::parse(&stat, |core| core < CpuSet::MAX_CPU && allowed.is_set(core)))
    }

    /// A core's line is `cpuN user nice system idle iowait irq softirq steal`, and then times that those include.
    fn parse(stat: &str, is_allowed: impl Fn(usize) -> bool) -> Self {
        let mut sum = Self::default();
        for line in stat.lines() {
            let mut fields = line.split(' ');
            let core = fields.next().and_then(|name| name.strip_prefix("cpu")?.parse().ok());
            if core.is_some_and(&is_allowed) {
                let ticks: Vec<u64> = fields.map_while(|field| field.parse().ok()).take(8).collect();
                sum.idle += ticks.iter().skip(3).take(2).sum::<u64>();
                sum.all += ticks.iter().sum::<u64>();
            }
        }
        sum
    }

    fn idle_share_since(self, earlier: Self) -> Option<f64> {
        let idle = self.idle.saturating_sub(earlier.idle);
        let all = self.all.saturating_sub(earlier.all);
        (all > 0).then(|| idle as f64 / all as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_cores_that_the_process_may_use_count_as_idle() {
        let stat = "cpu  70 0 0 115 5 0 0 10 9 0\ncpu0 0 0 0 100 0 0 0 0 0 0\ncpu1 70 0 0 15 5 0 0 10 9 0\nintr 7 7\n";
        let ticks = Ticks::parse(stat, |core| core == 1);
        assert_eq!(ticks.idle_share_since(Ticks::default()), Some(0.2));
        assert_eq!(ticks.idle_share_since(ticks), None);
    }
}
