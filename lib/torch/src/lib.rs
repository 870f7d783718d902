//! spar's network on libtorch: the forward pass that training differentiates, inference on a GPU, and the streams,
//! graphs and collectives that tch lacks.

mod autograd;
mod backend;
mod baselines;
mod batch_limit;
mod c10d;
mod cuda;
mod device;
mod error;
mod ffi;
mod inference;
mod network;
mod self_check;

pub use autograd::gradient;
pub use backend::{Precision, TorchBackend};
pub use baselines::{BaselineTraining, MatrixProduct};
pub use batch_limit::{BatchLimit, max_graph_batch};
pub use c10d::{Group, GroupError, HAS_GLOO, HAS_NCCL, NO_GLOO};
pub use cuda::{
    Download, GraphedFunction, Priority, Stream, autotuning, exclusively, exit_at_once, pinned, without_tf32,
};
pub use device::{DeviceError, check_arithmetic, open, resolve, set_threads, tch_device};
pub use error::{TorchError, catching};
pub use inference::{InferenceDevice, Lane, LaneBackend};
pub use network::{HeadTensors, Network, Unpacker, halves};
pub use self_check::{SelfCheck, Trial, saturating_size};
/// For tests that work on tensors. As a dev-dependency, tch would be built even without the feature `libtorch`.
pub use tch;
