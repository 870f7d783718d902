//! From stored games to batches of training samples.

pub(crate) mod batches;
pub(crate) mod replay_window;
#[cfg_attr(not(feature = "libtorch"), allow(dead_code, reason = "only ranks and GPUs use some of it"))]
pub(crate) mod samples;
#[cfg(feature = "libtorch")]
pub(crate) mod staging;
pub(crate) mod targets;
mod value_targets;
