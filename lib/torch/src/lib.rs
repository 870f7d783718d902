//! spar's network on libtorch: the forward pass that training differentiates, and the CUDA backend.
//!
//! The code is the same on every device, so that tests on a CPU run what a GPU runs.

mod backend;
mod device;
mod network;
mod yardsticks;

pub use backend::{Precision, TorchBackend};
pub use device::{Device, MissingDevice, set_threads};
pub use network::{Network, Outputs, Unpacker, words};
pub use yardsticks::{MatrixProduct, UsualTraining};
