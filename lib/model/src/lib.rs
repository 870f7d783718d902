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
mod hash;
mod heads;
mod int8;
mod model;
mod onnx;
mod runner;
mod shape;
mod transfer;
mod trust;
mod winograd;

pub use backend::{Backend, BackendError, NullBackend};
pub use checkpoint::{Checkpoint, Progress};
pub use cpu::CpuBackend;
pub use file::ModelError;
pub use fp32::Fp32Backend;
pub use hash::FileHash;
pub use int8::{Int8Backend, Int8Kernel};
pub use model::Model;
pub use runner::{HashedModel, ModelRunner};
pub use shape::{Layer, Parameter, Shape};
pub use trust::{Agreement, checked, count_fallback, fallbacks, probe};
pub use winograd::{Backprop, FloatKernel, Outputs, Pass};
