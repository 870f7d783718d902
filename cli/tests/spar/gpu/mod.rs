//! Every `--device cuda` branch, on the stand-in device of `tests/stand_in`.

mod balance;
mod default_sizes;
mod inference;
mod kit;
mod runs;
mod stand_in;
mod tools;
mod training;

pub use stand_in::{Trace, on_gpu};
