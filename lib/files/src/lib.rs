//! The one place where bytes become text, and the one way to replace a file safely.

mod atomic_write;
mod text;

pub use atomic_write::{PARTIAL, Readers, write_atomically, write_whole, write_whole_with};
pub use text::{Charset, Decoded, decode, decode_labelled};
