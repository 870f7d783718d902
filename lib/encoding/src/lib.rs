//! What games and networks agree on: positions as bit planes going in, values and logits coming out.
//!
//! Neither side knows the other. A game writes into a [`Batch`], and a backend fills [`Answers`].

mod answers;
mod batch;
pub mod bits;
mod geometry;

pub use answers::{Answer, Answers};
pub use batch::{Batch, Encoded, MalformedBatch};
pub use geometry::Geometry;
