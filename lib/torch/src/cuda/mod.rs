//! Streams, events and CUDA graphs, which tch lacks.

mod access;
mod autotune;
mod graphed_function;
mod shim;
mod stream;

pub use access::exclusively;
pub use autotune::autotuning;
pub use graphed_function::GraphedFunction;
pub(crate) use shim::{Graph, GraphPool, copy_async, keep_autograd_on_this_thread, load_nvrtc_builtins};
pub use shim::{exit_at_once, without_tf32};
pub use stream::{Download, Priority, Stream, pinned};
