//! Estimates the memory that a config needs, and compares it with the limits on this process.
//!
//! What is allocated at the start must fit, or the config is refused. What grows with a run is capped instead: the network,
//! the replay window and the simulations. A GPU's own memory is not counted here.

mod allocator;
mod bytes;
mod caps;
mod cgroup;
mod demand;
mod estimate;
mod limits;
mod shortage;
mod workload;

pub use caps::Caps;
pub use demand::Demand;
pub use estimate::Strictness;
pub use limits::{LimitKind, MemoryLimit};
pub use shortage::Shortage;
pub use workload::{Optimizer, SelfPlay, Workload};
