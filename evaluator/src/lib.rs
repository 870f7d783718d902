//! The evaluator: plays the newest generation against the champion, and reports whether it should take over.
//! It needs neither libtorch nor SQLite.

mod gate;
mod pairs;
mod sequential_test;

pub use gate::{Options, run};
