//! The model file, the checkpoint file, and the backends and gradients that need no libtorch.
//!
//! A model is a residual tower of 3x3 convolutions with policy, value, ownership and reply heads. It has no
//! normalisation layers, so it computes the same in training and in play, alone and in any batch.

mod backend;
mod checkpoint;
mod cpu;
mod file;
mod fp32;
mod growth;
mod heads;
mod int8;
mod model;
mod onnx;
mod shape;
mod transfer;
mod winograd;

pub use backend::{Agreement, Backend, BackendError, NullBackend, checked, fallbacks};
pub use checkpoint::{Checkpoint, Progress};
pub use cpu::CpuBackend;
pub use file::{FORMAT_VERSION, FileHash, ModelError};
pub use fp32::Fp32Backend;
pub use int8::{Int8Backend, Kernel};
pub use model::Model;
pub use shape::{Layer, Parameter, Shape};
pub use winograd::{Backprop, FloatKernel, Outputs, WinogradBackend};
