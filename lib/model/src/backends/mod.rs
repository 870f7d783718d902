//! Inference and gradients on a CPU.
//!
//! `fp32` interprets any architecture, and is the reference. `int8` and `winograd` are hand-tuned fast paths for the
//! ResNet, and `mlp` is the MLP's. `validation` compares each with the reference before it is used.

pub(crate) mod backend;
pub(crate) mod backprop;
pub(crate) mod cpu;
pub(crate) mod float;
pub(crate) mod fp32;
pub(crate) mod int8;
mod mlp;
mod play_heads;
mod pooling;
pub(crate) mod runner;
#[cfg(test)]
mod tests;
pub(crate) mod validation;
mod winograd;

/// Floats are processed in SIMD blocks of this many, in a fixed order, which vectorises on any CPU and gives the same
/// bits on all of them. A block of `f32` is one cache line.
const SIMD_BLOCK: usize = 16;
