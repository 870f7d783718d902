//! Estimates the memory that a config needs, and holds it against what this process may take.
//!
//! What is taken at once must fit, or the config is refused. What grows with a run is capped instead: the network,
//! the replay window and the simulations. A GPU's own memory is not counted here.

mod allocator;
mod caps;
mod cgroup;
mod estimate;
mod limits;
mod shortage;
mod workload;

use std::fmt;

pub use caps::Caps;
pub use estimate::Demand;
pub use limits::{Limit, LimitKind};
pub use shortage::{Shortage, Strictness};
pub use workload::{Optimizer, SelfPlay, Workload};

/// An amount of memory, shown as in `850 MB` or `2.4 GB`.
#[derive(Clone, Copy, Debug)]
struct Bytes(f64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 < 2e9 { write!(f, "{:.0} MB", self.0 / 1e6) } else { write!(f, "{:.1} GB", self.0 / 1e9) }
    }
}
