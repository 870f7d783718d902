//! spar's own protocol, for every game: one JSON object a line, each request answered by itself.

mod engine_side;
mod request;

pub use engine_side::serve;
