//! The ResNet by Winograd's minimal filtering, forward and backward. On an 8x8 board that takes under a
//! third of the products of a direct convolution, which is what makes training on a CPU fast.

mod backend;
mod backprop;
pub(super) mod conv;
mod layers;
mod tiling;
mod tower;
mod training_heads;
mod transform;

pub(super) use backend::WinogradBackend;
pub(super) use backprop::WinogradGradient;
