//! Flags that several commands share.

pub(crate) mod device;
pub(crate) mod model;
pub(crate) mod target;
