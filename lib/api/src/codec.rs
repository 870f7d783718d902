//! Writes and reads consecutive postcard values, of which records and frames of games are made.

use serde::{Serialize, de::DeserializeOwned};

/// A binary body or a stored record is malformed.
#[derive(Debug, thiserror::Error)]
#[error("malformed {what}: {why}")]
pub struct FrameError {
    what: &'static str,
    why: String,
}

pub(crate) fn malformed(what: &'static str, why: impl ToString) -> FrameError {
    FrameError { what, why: why.to_string() }
}

pub(crate) fn append(value: &impl Serialize, bytes: &mut Vec<u8>) {
    *bytes = postcard::to_extend(value, std::mem::take(bytes)).expect("records are plain data");
}

/// Decodes the value at the start of `bytes`, and advances past it.
pub(crate) fn take<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T, FrameError> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(|error| malformed("games", error))?;
    *bytes = rest;
    Ok(value)
}

pub(crate) fn expect_end(rest: &[u8]) -> Result<(), FrameError> {
    if rest.is_empty() { Ok(()) } else { Err(malformed("games", "bytes are left over")) }
}
