//! What a network is, apart from its weights.

pub(crate) mod architecture;
mod examples;
pub(crate) mod heads;
pub(crate) mod input;
pub(crate) mod layout;
mod mlp;
pub(crate) mod module;
pub(crate) mod ops;
pub(crate) mod parameter;
mod resnet;
pub(crate) mod shape;
