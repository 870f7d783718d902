//! The progress line, and signals from the terminal.

pub(crate) mod interrupt;
pub(crate) mod progress;
