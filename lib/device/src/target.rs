//! A device together with the optimisations that may be used on it.

use std::fmt;

use crate::{FastPathPolicy, FastPaths, PhysicalDevice};

/// What `--device` and `--fast-paths` come to, once the device has been opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// Where to compute.
    pub device: PhysicalDevice,
    /// Which fast paths to try there. The CPU has none.
    pub policy: FastPathPolicy,
}

impl Target {
    /// The CPU.
    pub const CPU: Self = Self { device: PhysicalDevice::Cpu, policy: FastPathPolicy::Auto };

    /// The same device, with just these fast paths.
    #[must_use]
    pub fn only(self, paths: FastPaths) -> Self {
        Self { policy: FastPathPolicy::Only(paths), ..self }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.device.fmt(f)
    }
}
