//! Turns bytes into clean text, however they were saved.

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark, and ends every line with `\n` alone.
///
/// Bytes that are not UTF-8 are read as Latin-1.
pub fn decode_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    let mut after_return = false;
    let mut push = |c: char| {
        match c {
            '\n' if after_return => {}
            '\r' | '\u{2028}' | '\u{2029}' => text.push('\n'),
            // Joining files leaves byte-order marks and DOS end-of-file marks in the middle.
            '\u{feff}' | '\u{1a}' | '\u{200b}' => {}
            _ => text.push(c),
        }
        after_return = c == '\r';
    };
    if let Some(unit) = utf16_order(bytes) {
        char::decode_utf16(bytes.as_chunks().0.iter().map(|&pair| unit(pair)))
            .for_each(|c| push(c.unwrap_or(char::REPLACEMENT_CHARACTER)));
    } else {
        for chunk in bytes.utf8_chunks() {
            chunk.valid().chars().chain(chunk.invalid().iter().map(|&byte| byte.into())).for_each(&mut push);
        }
    }
    text
}

/// Game files are mostly ASCII, so without a mark UTF-16 shows as a zero in one half of most pairs.
fn utf16_order(bytes: &[u8]) -> Option<fn([u8; 2]) -> u16> {
    let pairs = bytes[..bytes.len().min(4096)].as_chunks::<2>().0;
    let mostly_zero = |half: usize| {
        pairs.iter().filter(|pair| pair[half] == 0 && pair[1 - half] != 0).count() * 2 > pairs.len()
    };
    match bytes {
        [0xff, 0xfe, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] => Some(u16::from_be_bytes),
        _ if mostly_zero(1) => Some(u16::from_le_bytes),
        _ if mostly_zero(0) => Some(u16::from_be_bytes),
        _ => None,
    }
}

/// What may stand between moves or scores. Quotes are among them because spreadsheets add them.
pub(super) fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ';' | '"')
}

/// The numbered lines of a format with one entry a line, without comments and blank lines.
pub(super) fn entry_lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    (1..)
        .zip(text.lines())
        .map(|(number, line)| (number, line.find(['%', '#']).map_or(line, |comment| &line[..comment])))
        .map(|(number, line)| (number, line.trim_matches(is_separator)))
        .filter(|(_, line)| !line.is_empty())
}

/// Text with a space for each character that would break a line or steer a terminal.
pub(super) fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}

/// A tag's value, unless it is one of the ways to write "unknown".
pub(super) fn tag_value(text: &str) -> Option<String> {
    let text = one_line(text);
    let text = text.trim();
    (!text.chars().all(|c| matches!(c, '?' | '.'))).then(|| text.to_owned())
}

/// Splits after the longest start whose characters all pass `test`.
pub(super) fn split_while(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()))
}

/// What follows `prefix`, which may be written in either case.
pub(super) fn strip_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}
