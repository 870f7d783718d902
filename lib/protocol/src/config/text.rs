//! Reads the small text files that people write.

use std::{fs::File, io::Read, path::Path, str::Utf8Chunk};

use toml_parser::{Source, lexer::TokenKind};

use super::ConfigError;

/// None of them comes near this, so anything larger is the wrong file.
const MAX_BYTES: u64 = 1 << 20;

/// Reads UTF-8 or UTF-16, with or without a byte-order mark, and with any line ending. Errors call it `what`.
///
/// Bytes of another encoding do no harm in a comment, and are an error anywhere else.
pub fn read_text(path: &Path, what: &str) -> Result<String, ConfigError> {
    let (name, mut bytes) = (path.display().to_string(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| ConfigError::new(&name, format!("cannot read the {what}: {error}")))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(ConfigError::new(&name, format!("a {what} may be at most 1 MiB")));
    }
    let (text, undecoded) = decode(&bytes);
    if let Some(offset) = first_outside_comments(&text, &undecoded) {
        let line = 1 + text[..offset].matches('\n').count();
        let problem = format!("this line has bytes that are not text; save the {what} as UTF-8");
        return Err(ConfigError::new(&format!("{name}:{line}"), problem));
    }
    Ok(text)
}

/// The text, and the offset of each U+FFFD that stands for undecodable bytes. One that the file spells out is text:
/// spar 0.1.0 stored such values.
fn decode(bytes: &[u8]) -> (String, Vec<usize>) {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit)).map(Result::ok).collect()
    };
    let utf8 = |chunk: Utf8Chunk<'_>| {
        let invalid = (!chunk.invalid().is_empty()).then_some(None);
        chunk.valid().chars().map(Some).chain(invalid).collect::<Vec<_>>()
    };
    let chars: Vec<Option<char>> = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(u16::from_be_bytes),
        _ => bytes.utf8_chunks().flat_map(utf8).collect(),
    };
    let mut text = String::new();
    let mut undecoded = Vec::new();
    for (index, &c) in chars.iter().enumerate() {
        match c {
            Some('\u{feff}') if text.is_empty() => {}
            Some('\r') if chars.get(index + 1) == Some(&Some('\n')) => {}
            Some('\r') => text.push('\n'),
            Some(c) => text.push(c),
            None => {
                undecoded.push(text.len());
                text.push(char::REPLACEMENT_CHARACTER);
            }
        }
    }
    (text, undecoded)
}

fn first_outside_comments(text: &str, ascending_offsets: &[usize]) -> Option<usize> {
    let mut tokens = Source::new(text).lex().filter(|token| token.kind() != TokenKind::Comment);
    tokens.find_map(|token| {
        let span = token.span();
        let next = ascending_offsets.get(ascending_offsets.partition_point(|&offset| offset < span.start()));
        next.copied().filter(|&offset| offset < span.end())
    })
}
