//! Reads the small text files that people write.

use std::{fs::File, io::Read, path::Path};

use super::ConfigError;

/// None of them comes near this, so anything larger is the wrong file.
const MAX_BYTES: u64 = 1 << 20;

/// Reads UTF-8 or UTF-16, with or without a byte-order mark, and with any line ending. Errors call it `what`.
pub fn read_text(path: &Path, what: &str) -> Result<String, ConfigError> {
    let (name, mut bytes) = (path.display().to_string(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| ConfigError::new(&name, format!("cannot read the {what}: {error}")))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(ConfigError::new(&name, format!("a {what} may be at most 1 MiB")));
    }
    Ok(decode(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}

/// Bytes of another encoding become U+FFFD, which does no harm in a comment.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<u16>>())
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    text.trim_start_matches('\u{feff}').to_owned()
}
