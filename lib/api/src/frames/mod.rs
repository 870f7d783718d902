//! The binary bodies of requests and responses. Fixed-width numbers are little-endian.

mod games;
mod inference;
mod publication;

pub use self::{games::*, inference::*, publication::*};
pub use crate::codec::FrameError;
