//! The `--device` flag, and the device that it resolves to.

use std::{fmt, path::Path, str::FromStr};

/// The device that the user has asked for, which may not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    /// The first CUDA device if there is one, and the CPU otherwise.
    Auto,
    /// The CPU.
    Cpu,
    /// Any CUDA device. The ranks of a host take one each, in turn.
    AnyCuda,
    /// The CUDA device of this index.
    Cuda(usize),
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::AnyCuda),
            _ => text.strip_prefix("cuda:").and_then(|index| index.parse().ok()).map(Self::Cuda),
        }
        .ok_or("expected auto, cpu, cuda or cuda:N")
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::AnyCuda => f.write_str("cuda"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

/// A device that this host is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PhysicalDevice {
    /// The CPU.
    Cpu,
    /// The CUDA device of this index.
    Cuda(usize),
}

impl PhysicalDevice {
    /// Whether it is a GPU.
    pub fn is_cuda(self) -> bool {
        matches!(self, Self::Cuda(_))
    }

    /// Its index, if it is a GPU.
    pub fn gpu(self) -> Option<usize> {
        match self {
            Self::Cpu => None,
            Self::Cuda(index) => Some(index),
        }
    }
}

impl From<PhysicalDevice> for Device {
    fn from(device: PhysicalDevice) -> Self {
        match device {
            PhysicalDevice::Cpu => Self::Cpu,
            PhysicalDevice::Cuda(index) => Self::Cuda(index),
        }
    }
}

impl fmt::Display for PhysicalDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Device::from(*self).fmt(f)
    }
}

/// Whether NVIDIA's driver is loaded. If so, the user probably expects `--device auto` to find a GPU.
pub fn has_nvidia_driver() -> bool {
    Path::new("/dev/nvidiactl").exists()
}
