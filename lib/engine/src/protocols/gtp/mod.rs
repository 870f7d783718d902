//! The Go Text Protocol, version 2, as programs for Othello, Gomoku and Hex also speak it.

mod board;
mod controller;
mod engine_side;

pub(super) use controller::GtpController;
pub use engine_side::serve;
