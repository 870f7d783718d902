//! Turns bytes into text. `encoding_rs` decodes, and `chardetng` detects legacy encodings.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

/// How many bytes the detector sees, from the first that is not ASCII. It is far slower than decoding.
const SAMPLE_BYTES: usize = 64 << 10;
/// The detector takes its prior from a top-level domain. A Western one favours Latin-1, which short names need.
const WESTERN_DOMAIN: &[u8] = b"fr";

/// What a format allows its text to be encoded in. A byte-order mark of UTF-8 or UTF-16 always wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charset {
    /// UTF-8, as for TOML, tokens and engine protocols.
    Utf8,
    /// Latin-1, as browsers read it (Windows-1252).
    Latin1,
    /// Whatever the bytes suggest, as for game files that old programs wrote.
    Detected,
}

/// The result of [`decode`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decoded<'a> {
    /// The text, without its byte-order mark. Line endings and control characters are left to the format's parser.
    pub text: Cow<'a, str>,
    /// Whether some bytes were malformed. Each such sequence became U+FFFD.
    pub had_errors: bool,
}

/// Decodes bytes. Valid UTF-8 is borrowed, not copied.
pub fn decode(bytes: &[u8], charset: Charset) -> Decoded<'_> {
    let encoding = match charset {
        Charset::Utf8 => UTF_8,
        Charset::Latin1 => WINDOWS_1252,
        Charset::Detected => detect(bytes),
    };
    let (text, _, had_errors) = encoding.decode(bytes);
    Decoded { text, had_errors }
}

/// Decodes bytes that name their own encoding. An editor may have saved them again without changing that label, so they
/// are detected as usual if they are valid UTF-8, or are not what the label says.
pub fn decode_labelled<'a>(bytes: &'a [u8], label: &[u8]) -> Cow<'a, str> {
    let encoding = Encoding::for_label(label).filter(|encoding| encoding.is_ascii_compatible());
    let as_labelled =
        |encoding: &'static Encoding| encoding.decode_without_bom_handling_and_without_replacement(bytes);
    as_labelled(UTF_8)
        .or_else(|| as_labelled(encoding?))
        .unwrap_or_else(|| decode(bytes, Charset::Detected).text)
}

fn detect(bytes: &[u8]) -> &'static Encoding {
    let sample_end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..sample_end], sample_end == bytes.len());
    detector.guess(Some(WESTERN_DOMAIN), Utf8Detection::Allow)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_decides_and_is_dropped() {
        let marked = "\u{feff}Zoé 虎";
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for charset in [Charset::Utf8, Charset::Latin1, Charset::Detected] {
            for bytes in [marked.as_bytes(), &little, &big] {
                assert_eq!(decode(bytes, charset), Decoded { text: "Zoé 虎".into(), had_errors: false });
            }
        }
    }

    #[test]
    fn western_names_are_detected_as_latin_1_and_as_utf_8() {
        for name in ["René", "Søren", "Müller", "Nuñez", "João", "François", "Åsa Öberg", "Niccolò", "Groß"]
        {
            let text = format!("(;PB[{name}]B[f5];)");
            let latin1: Vec<u8> = text.chars().map(|c| c as u8).collect();
            assert_eq!(decode(&latin1, Charset::Detected).text, text);
            assert_eq!(decode(text.as_bytes(), Charset::Detected).text, text);
        }
    }

    #[test]
    fn malformed_bytes_differ_from_a_written_replacement_character() {
        assert!(decode(b"caf\xe9", Charset::Utf8).had_errors);
        assert!(!decode("caf\u{fffd}".as_bytes(), Charset::Utf8).had_errors);
    }
}
