//! Reads lines of bounded length from a person or a controller, whatever bytes they hold.

use std::io::{BufRead, Read};

use spar_files::Charset;

const MAX_LINE_BYTES: u64 = 64 << 10;

/// Each line as text, or None for one that is too long. It ends at the end of the input, or at an error.
pub fn read(input: impl BufRead) -> impl Iterator<Item = Option<String>> {
    read_up_to(input, MAX_LINE_BYTES)
}

/// Like [`read`], with another limit.
pub(super) fn read_up_to(mut input: impl BufRead, max_bytes: u64) -> impl Iterator<Item = Option<String>> {
    std::iter::from_fn(move || {
        let bytes = read_bounded(&mut input, max_bytes)?;
        if bytes.len() as u64 == max_bytes && !bytes.ends_with(b"\n") {
            input.skip_until(b'\n').ok()?;
            return Some(None);
        }
        Some(Some(decode(&bytes)))
    })
}

/// Like [`read`], but a line that is too long comes in pieces, so that even an endless one can be counted.
pub(super) fn read_in_pieces(mut input: impl BufRead) -> impl Iterator<Item = String> {
    std::iter::from_fn(move || Some(decode(&read_bounded(&mut input, MAX_LINE_BYTES)?)))
}

fn read_bounded(input: &mut impl BufRead, max_bytes: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = input.take(max_bytes).read_until(b'\n', &mut bytes).ok()?;
    (length > 0).then_some(bytes)
}

fn decode(bytes: &[u8]) -> String {
    spar_files::decode(bytes, Charset::Utf8).text.into_owned()
}
