//! Inference on a GPU.
//!
//! An [`InferenceDevice`] holds what all threads share: the models' weights, and how fast each shape can run. Each
//! thread has a [`Lane`], which keeps an executor for each shape. An executor has a stream, fixed buffers and a slot for
//! weights, so the CUDA graphs that it has captured serve every model of that shape.

mod device;
mod executor;
mod forward;
mod lane;
mod lane_backend;
mod output_layout;
mod trial;
mod weights;

pub use device::InferenceDevice;
pub use lane::Lane;
pub use lane_backend::LaneBackend;
