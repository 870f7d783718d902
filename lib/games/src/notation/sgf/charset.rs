//! Each game of an SGF file may state its own encoding, in the property `CA`.

use std::borrow::Cow;

use spar_files::{Charset, decode_labelled};

/// More than any encoding's name has.
const MAX_LABEL_BYTES: usize = 40;
/// `CA` is looked for this far into a game.
const ROOT_BYTES: usize = 4096;

fn find(bytes: &[u8], pattern: &[u8]) -> Option<usize> {
    bytes.windows(pattern.len()).position(|window| window == pattern)
}

/// The label of the node that begins at the start of `bytes`.
fn label(bytes: &[u8]) -> Option<&[u8]> {
    let root = &bytes[..bytes.len().min(ROOT_BYTES)];
    let root = &root[..find(&root[1..], b"(;").map_or(root.len(), |next| next + 1)];
    let value = &root[find(root, b"CA[")? + 3..];
    Some(&value[..find(&value[..value.len().min(MAX_LABEL_BYTES)], b"]")?])
}

/// A file as text. It must be decoded before it is parsed, since in Shift JIS and GBK the second byte of a character may
/// be that of `]`. Text that no `CA` precedes is decoded as any other game file is.
pub(in crate::notation) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let starts = (0..bytes.len())
        .filter(|&at| bytes[at] == b'(' && bytes[at + 1..].trim_ascii_start().starts_with(b";"));
    let mut labelled = starts.filter_map(|at| Some((at, label(&bytes[at..])?))).peekable();
    let Some(&(first, _)) = labelled.peek() else { return spar_files::decode(bytes, Charset::Detected).text };
    let mut text = spar_files::decode(&bytes[..first], Charset::Detected).text.into_owned();
    while let Some((start, label)) = labelled.next() {
        let end = labelled.peek().map_or(bytes.len(), |&(next, _)| next);
        text += &decode_labelled(&bytes[start..end], label);
    }
    text.into()
}
