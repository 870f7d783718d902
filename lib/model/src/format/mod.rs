//! File formats. Each takes a shape and flat vectors of weights.

pub(crate) mod container;
pub(crate) mod error;
pub(crate) mod hash;
pub(crate) mod header;
pub(crate) mod onnx;

/// The latest version of model and checkpoint files. This build reads every earlier one.
/// The names of the tensors, and of the optimizer's slots, are part of the format.
const FORMAT_VERSION: u32 = 2;

/// The version that is written for a network that release 0.1.0 can run, whose file thus keeps its bytes and its hash.
const CLASSIC_FORMAT_VERSION: u32 = 1;
