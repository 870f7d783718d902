//! Formats that spar does not read, known well enough to be named in one message.

use super::FileError;

const UNPACK: &str = "unpack it first";
const SAVE_TABLE: &str = "save it as CSV";
const SAVE_TEXT: &str = "save the games as plain text";
const SAVE_GAMES: &str = "save the games as PGN, CSV or transcripts";

/// How a file starts, what it is, and what to do about it.
const SIGNATURES: [(&[u8], &str, &str); 13] = [
    (b"\x1f\x8b", "compressed with gzip", UNPACK),
    (b"BZh91AY", "compressed with bzip2", UNPACK),
    (b"\xfd7zXZ", "compressed with xz", UNPACK),
    (b"\x28\xb5\x2f\xfd", "compressed with Zstandard", UNPACK),
    (b"7z\xbc\xaf", "a 7z archive", UNPACK),
    (b"Rar!\x1a", "a RAR archive", UNPACK),
    (b"PK\x03\x04", "a ZIP archive or an Office document", "unpack it, or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Office document", SAVE_TABLE),
    (b"PAR1\x15", "Parquet", SAVE_TABLE),
    (b"SQLite format 3", "an SQLite database", "if it is a run's, use spar games export"),
    (b"%PDF-", "PDF", SAVE_TEXT),
    (b"{\\rtf", "RTF", SAVE_TEXT),
    (b"\xffRenLib", "a RenLib library", SAVE_GAMES),
];

pub(super) fn check_signature(bytes: &[u8]) -> Result<(), FileError> {
    match SIGNATURES.iter().find(|(signature, ..)| bytes.starts_with(signature)) {
        Some(&(_, format, advice)) => Err(FileError::Unsupported { format, advice }),
        None => Ok(()),
    }
}

/// Line by line, a piece of JSON or markup could pass for a name and moves.
pub(super) fn check_not_markup(text: &str) -> Result<(), FileError> {
    let mut chars = text.chars().filter(|c| !c.is_whitespace());
    let format = match chars.next().zip(chars.next()) {
        Some(('{', '"') | ('[', '{' | '[' | '"')) => "JSON",
        Some(('<', '?' | '!' | 'a'..='z' | 'A'..='Z')) => "XML or HTML",
        _ => return Ok(()),
    };
    Err(FileError::Unsupported { format, advice: SAVE_GAMES })
}
