//! What the server knows of its workers, in memory: who is connected, on what device, and how much they have done.

mod admission;
mod host_usage;
mod location;
mod registry;
mod usage;

pub(crate) use admission::check_hello;
pub(crate) use location::Location;
pub(crate) use registry::WorkerRegistry;
pub(crate) use usage::Usage;
