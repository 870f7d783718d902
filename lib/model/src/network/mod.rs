//! What a network is, apart from its weights.

pub(crate) mod architecture;
pub(crate) mod heads;
pub(crate) mod layout;
pub(crate) mod ops;
pub(crate) mod parameter;
mod resnet;
pub(crate) mod shape;
