//! Amounts of memory in messages.

use std::fmt;

/// An amount of memory, shown as in `850 MB` or `2.4 GB`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bytes(pub f64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 < 2e9 { write!(f, "{:.0} MB", self.0 / 1e6) } else { write!(f, "{:.1} GB", self.0 / 1e9) }
    }
}
