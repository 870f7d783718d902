//! What games and networks agree on: positions as bits and real numbers going in, values and logits coming out.
//!
//! Neither side knows the other. A game writes into a [`Batch`], and a backend fills [`NetworkOutputs`].

mod batch;
pub mod bits;
mod game_name;
mod geometry;
mod output;
pub mod reals;
mod returns;

pub use batch::{Batch, Encoded, Inputs, MalformedBatch};
pub use game_name::{game_flag, is_in_python, option_differences, split_options};
pub use geometry::Geometry;
pub use output::{NetworkOutput, NetworkOutputs};
pub use returns::{MAX_PLAYERS, ReturnRange, ValueScale};
