//! Lines from a person or a controller, which may be anything at all.

use std::io::{BufRead, Read};

const MAX_LINE_BYTES: u64 = 64 << 10;

/// Each line as text, or None for one that is too long. It ends with the input.
pub fn read(mut input: impl BufRead) -> impl Iterator<Item = Option<String>> {
    std::iter::from_fn(move || {
        let mut bytes = Vec::new();
        let length = input
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut bytes)
            .ok()
            .filter(|&length| length > 0)?;
        if length as u64 == MAX_LINE_BYTES && !bytes.ends_with(b"\n") {
            return input.skip_until(b'\n').ok().map(|_| None);
        }
        Some(Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()))
    })
}
