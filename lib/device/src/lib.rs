//! Where to compute: the flags and plain types for devices, GPU optimisations and distributed training.
//!
//! Nothing here links libtorch, so every build has the same flags. `spar-torch` opens the devices, and [`light`]
//! stands in for it in a build without the cargo feature `libtorch`.

mod device;
mod fast_paths;
mod gpu_memory;
mod launch;
pub mod light;
mod target;

pub use device::{Device, PhysicalDevice, has_nvidia_driver};
pub use fast_paths::{FastPath, FastPathArgs, FastPathPolicy, FastPaths};
pub use gpu_memory::GpuMemory;
pub use launch::Launch;
pub use target::Target;
