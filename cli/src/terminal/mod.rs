//! The progress line, returns as text, and signals from the terminal.

pub(crate) mod interrupt;
pub(crate) mod progress;
pub(crate) mod returns;
pub mod strength;
