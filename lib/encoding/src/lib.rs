//! What games and networks agree on: positions as bit planes going in, values and logits coming out.
//!
//! Neither side knows the other. A game writes into a [`Batch`], and a backend fills [`NetworkOutputs`].

mod batch;
pub mod bits;
mod geometry;
mod output;

pub use batch::{Batch, Encoded, MalformedBatch};
pub use geometry::Geometry;
pub use output::{NetworkOutput, NetworkOutputs};
