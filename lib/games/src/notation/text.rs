//! The lexical rules that all text formats of games share: line endings, ignorable characters and separators.

use spar_files::Charset;

/// A game file as text, with `\n` for line endings and no ignorable characters.
pub(super) struct FileText {
    pub text: String,
    /// Whether it had any NUL. A file that has them, and no good entry, is taken for binary.
    pub had_nul: bool,
}

impl FileText {
    pub fn decode(bytes: &[u8]) -> Self {
        Self::of(&spar_files::decode(bytes, Charset::Detected).text)
    }

    pub fn of(decoded: &str) -> Self {
        let mut text = String::with_capacity(decoded.len());
        let mut after_return = false;
        for (at, c) in decoded.char_indices() {
            if is_ignorable(c) || is_lone_nul(decoded.as_bytes(), at) {
                continue;
            }
            match c {
                '\n' if after_return => {}
                '\r' | '\u{2028}' | '\u{2029}' => text.push('\n'),
                _ => text.push(c),
            }
            after_return = c == '\r';
        }
        Self { text, had_nul: decoded.contains('\0') }
    }
}

/// A game file as the parsers see it: decoded, with `\n` for line endings and no ignorable characters.
pub fn decode_text(bytes: &[u8]) -> String {
    FileText::decode(bytes).text
}

/// Characters that mean nothing in any format. Joined files have byte-order marks and DOS end-of-file marks in the
/// middle, and web pages have zero-width spaces.
fn is_ignorable(c: char) -> bool {
    matches!(c, '\u{1a}' | '\u{200b}' | '\u{feff}')
}

/// A single NUL is ignorable too: UTF-16 without a byte-order mark has one beside each Latin letter. A run of them is
/// damage, and stays, so that the moves on either side are not joined into one game.
fn is_lone_nul(text: &[u8], at: usize) -> bool {
    text[at] == 0 && !text[..at].ends_with(&[0]) && text.get(at + 1) != Some(&0)
}

/// What may stand between moves or scores. Quotes are among them because spreadsheets add them.
pub(crate) fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ';' | '"')
}

/// The numbered lines of a format with one entry a line, without comments and blank lines.
pub(crate) fn entry_lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    (1..)
        .zip(text.lines())
        .map(|(number, line)| (number, line.find(['%', '#']).map_or(line, |comment| &line[..comment])))
        .map(|(number, line)| (number, line.trim_matches(is_separator)))
        .filter(|(_, line)| !line.is_empty())
}

/// The same for a format whose lines may hold any text, so that only a whole line is a comment.
pub(crate) fn whole_lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let lines = (1..).zip(text.lines().map(str::trim));
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(['%', '#']))
}

/// Text with a space for each character that would break a line or steer a terminal.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}

/// A tag's value, unless it is one of the ways to write "unknown".
pub(crate) fn tag_value(text: &str) -> Option<String> {
    let text = one_line(text);
    let text = text.trim();
    (!text.chars().all(|c| matches!(c, '?' | '.'))).then(|| text.to_owned())
}

/// Splits after the longest start whose characters all pass `test`.
pub(crate) fn split_while(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()))
}

/// What follows `prefix`, which may be written in either case.
pub(crate) fn strip_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// The start of some input, safe to print on a terminal.
pub(crate) fn snippet(text: &str) -> String {
    let mut chars = text.trim().chars();
    let printable = |c: char| if c.is_ascii_graphic() || c == ' ' || c.is_alphanumeric() { c } else { '?' };
    let start: String = chars.by_ref().take(24).map(printable).collect();
    if chars.next().is_some() { start + "..." } else { start }
}

/// An explanation that may quote any amount of input, cut to fit a line.
pub(crate) fn shortened(explanation: &str) -> String {
    const MAX_CHARS: usize = 100;
    one_line(explanation).chars().take(MAX_CHARS).collect()
}
