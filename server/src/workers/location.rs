//! Where a worker computes.

use std::fmt;

/// The hardware of one host that a process keeps busy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Compute {
    /// Every backend that is not on a GPU shares the host's CPU.
    Cpu,
    /// By name, such as `cuda:0`.
    Gpus(Vec<String>),
}

impl Compute {
    /// A joining worker describes its device only as text, such as `cuda:0 (libtorch, fp16)` or `int8-avx2`, and
    /// released workers must keep working. This is the one place that reads that text.
    fn parse(description: &str) -> Self {
        let words = description.split([' ', ',']);
        let gpus: Vec<String> = words.filter(|word| word.starts_with("cuda")).map(String::from).collect();
        if gpus.is_empty() { Self::Cpu } else { Self::Gpus(gpus) }
    }
}

impl fmt::Display for Compute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Gpus(names) => f.write_str(&names.join(",")),
        }
    }
}

/// A host's CPU, or the GPUs that one process uses there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    pub host: String,
    pub device: Compute,
}

impl Location {
    /// `device` is a worker's description of its device.
    pub fn new(host: &str, device: &str) -> Self {
        Self { host: host.to_owned(), device: Compute::parse(device) }
    }

    pub fn is_cpu(&self) -> bool {
        self.device == Compute::Cpu
    }

    pub fn gpus(&self) -> usize {
        match &self.device {
            Compute::Cpu => 0,
            Compute::Gpus(names) => names.len(),
        }
    }
}
