//! The MLP, forward and backward. Its stem reads only the rows of the inputs that are not zero, and its policy only
//! those of the legal actions. All is in fp32, except that play can run the dense layers in int16.

mod backend;
mod backprop;
mod int16;
mod network;

pub(super) use backend::{float_backend, int16_backend};
pub(super) use backprop::MlpGradient;
pub(super) use int16::Int16Kernel;
