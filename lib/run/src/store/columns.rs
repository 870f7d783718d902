//! Conversions between values and the columns that store them.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Serialize, de::DeserializeOwned};
use spar_model::FileHash;

use crate::error::{Result, RunError};

/// Milliseconds since the Unix epoch, as every `_ms` column holds them.
pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// SQLite's integers are signed. A count beyond them can only come from a request, and then matches nothing.
pub(crate) fn signed(count: u64) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("API types are plain data")
}

pub(crate) fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(RunError::damaged)
}

pub(crate) fn parse_hash(text: &str) -> Result<FileHash> {
    text.parse().map_err(RunError::damaged)
}
