//! File formats. Each takes a shape and flat vectors of weights.

pub(crate) mod container;
pub(crate) mod error;
pub(crate) mod hash;
pub(crate) mod header;
pub(crate) mod onnx;

/// The version of the model and checkpoint files that this build writes. It reads every earlier one.
/// The names of the tensors, and of the optimizer's slots, are part of the format.
const FORMAT_VERSION: u32 = 1;
