//! The MLP in fp32, forward and backward. Its stem reads only the rows of the inputs that are not zero, and its policy
//! only those of the legal actions.

mod backend;
mod backprop;
mod network;

pub(super) use backend::MlpBackend;
pub(super) use backprop::MlpGradient;
