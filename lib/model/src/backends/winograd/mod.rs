//! The ResNet in fp32 by Winograd's minimal filtering, forward and backward. On an 8x8 board that takes under a
//! third of the products of a direct convolution, which is what makes training on a CPU fast.

mod backend;
mod backprop;
mod buffer;
mod conv;
mod layers;
mod matmul;
mod simd;
mod tower;
mod training_heads;
mod transform;

pub(super) use backend::WinogradBackend;
pub use backprop::{Backprop, Pass};
pub use simd::FloatKernel;
pub use training_heads::HeadOutputs;
