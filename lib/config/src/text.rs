//! Reads the small text files that people write: configs, cluster files and tokens.

use std::{fs::File, io::Read, path::Path};

use spar_files::{Charset, Decoded, decode};
use toml_parser::lexer::TokenKind;

use crate::ConfigError;

/// No such file comes near this size, so anything larger is the wrong file.
const MAX_BYTES: u64 = 1 << 20;

/// Reads UTF-8, or UTF-16 with a byte-order mark, with any line ending. Errors call the file `what`, such as `config`.
///
/// Bytes of another encoding do no harm in a TOML comment, and are an error anywhere else.
pub fn read_text(path: &Path, what: &str) -> Result<String, ConfigError> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| ConfigError::new(&name, format!("cannot read the {what}: {error}")))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(ConfigError::new(&name, format!("a {what} may be at most 1 MiB")));
    }
    let Decoded { text, had_errors } = decode(&bytes, Charset::Utf8);
    let text = with_unix_line_endings(&text);
    // A crash leaves NULs in a file, and UTF-16 without its byte-order mark is full of them.
    let mut bad_line = text.find('\0').map(|offset| line_at(&text, offset));
    if bad_line.is_none() && had_errors {
        bad_line = first_malformed_line(&bytes);
    }
    if let Some(line) = bad_line {
        let problem = format!("this line has bytes that are not text; save the {what} as UTF-8");
        return Err(ConfigError::new(&format!("{name}:{line}"), problem));
    }
    Ok(text)
}

fn with_unix_line_endings(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text[..offset].matches('\n').count()
}

/// The number of the first line that has malformed bytes outside a comment.
fn first_malformed_line(bytes: &[u8]) -> Option<usize> {
    // Malformed bytes decode to U+FFFD. One that the file spells out is valid, since spar 0.1.0 stored such values.
    const SPELLED_OUT: &[u8] = "\u{fffd}".as_bytes();
    let mut masked = bytes.to_vec();
    for (start, window) in bytes.windows(SPELLED_OUT.len()).enumerate() {
        if window == SPELLED_OUT {
            masked[start..][..window.len()].fill(b'?');
        }
    }
    let text = with_unix_line_endings(&decode(&masked, Charset::Utf8).text);
    let mut tokens = toml_parser::Source::new(&text).lex().filter(|token| token.kind() != TokenKind::Comment);
    let offset = tokens.find_map(|token| {
        let span = token.span();
        Some(span.start() + text[span.start()..span.end()].find(char::REPLACEMENT_CHARACTER)?)
    })?;
    Some(line_at(&text, offset))
}
