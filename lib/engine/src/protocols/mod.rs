//! The text protocols through which game programs talk to GUIs and to each other.
//!
//! Each protocol has a folder with its two sides: `engine_side.rs` lets a controller use a spar model, and
//! `controller.rs` lets spar use an outside engine as a player. A new protocol is such a folder, a variant of
//! `Protocol` in `outside.rs`, and a prefix in `players/spec.rs`. `json` has only the first side.

mod clock;
mod depth;
pub mod gtp;
mod inbox;
pub mod json;
pub mod lines;
pub mod nboard;
mod outside;
mod process;
mod reply;
pub mod uci;

pub use outside::OutsideEngine;
pub(crate) use outside::Protocol;
