//! From flags to a process that serves: a run's server, a read-only dashboard, or an inference server.

pub(crate) mod discovery;
pub(crate) mod inference_server;
pub(crate) mod listen;
pub(crate) mod plan;
pub(crate) mod program;
pub(crate) mod server;
pub(crate) mod viewer;
