//! Training with spar's own kernels, for a single process on a CPU. It needs no libtorch.

pub(crate) mod gradient;
mod newton_schulz;
pub(crate) mod train_state;
pub(crate) mod update;
