//! The network: its definition, its files, and the ways to run and differentiate it without libtorch.
//!
//! A network is a tower, which its [`Architecture`] defines, and the [`Head`]s that read the tower's output. It has no
//! normalisation layers, so it computes the same in training and in play, alone and in any batch.
//!
//! | Folder | Holds |
//! |---|---|
//! | `network` | What a network is, without weights: sizes, architectures, heads and parameters |
//! | `format` | The safetensors container, its header, file hashes and the ONNX writer |
//! | `weights` | Models and checkpoints: initialisation, growth and transfer |
//! | `backends` | CPU inference and gradients: the fp32 reference, and the int8, Winograd and MLP fast paths |

mod backends;
mod format;
mod network;
mod weights;

pub use backends::{
    backend::{Backend, BackendError, NullBackend},
    backprop::{Backprop, HeadOutputs, Pass},
    cpu::CpuBackend,
    float::simd::FloatKernel,
    fp32::Fp32Backend,
    int8::{Int8Backend, Int8Kernel},
    runner::{HashedModel, Inference, ModelRunner},
    validation::{Agreement, checked, count_fallback, fallbacks, probe},
};
pub use format::{error::ModelError, hash::FileHash, header::Progress};
pub use network::{
    architecture::Architecture,
    heads::{Head, HeadLoss, HeadOutput, Part, PerHead, values_of},
    input::TowerInput,
    module::{ModuleDescription, ModuleLayout, ModuleTensor},
    ops::TowerOps,
    parameter::{Layer, Operation, Parameter, ParameterKind},
    shape::Shape,
};
pub use weights::{checkpoint::Checkpoint, model::Model};
