//! Splits SGF into games, and keeps the properties along each game's main line, which takes the first variation.

use std::borrow::Cow;

use crate::notation::{Cause, text::split_while};

/// The most values that a game's main line may have. No real game comes near it.
const MAX_VALUES: usize = 100_000;
/// Only the first node of a game has these.
const ROOT_PROPERTIES: [&str; 4] = ["FF", "GM", "SZ", "CA"];

/// One value of a property. A list of values is several of these.
pub(super) struct Property<'a> {
    pub line: usize,
    /// Its node on the main line, counting from 0.
    pub node: usize,
    pub name: Cow<'a, str>,
    /// Still escaped.
    pub value: &'a str,
}

impl Property<'_> {
    /// The value without its escapes and its soft line breaks.
    pub fn text(&self) -> String {
        let mut text = String::new();
        let mut chars = self.value.chars();
        while let Some(c) = chars.next() {
            text.extend(if c == '\\' { chars.next().filter(|&escaped| escaped != '\n') } else { Some(c) });
        }
        text
    }
}

/// One game, not yet checked against the rules.
pub(super) struct SgfGame<'a> {
    /// Its first line.
    pub line: usize,
    pub properties: Vec<Property<'a>>,
    /// The first fault of syntax, with its line.
    pub fault: Option<(usize, Cause)>,
}

/// The games of a text. Whatever stands between them is skipped.
pub(super) fn games(text: &str) -> impl Iterator<Item = SgfGame<'_>> + Clone {
    let mut cursor = Cursor { rest: text, line: 1 };
    std::iter::from_fn(move || {
        let start = cursor.rest.match_indices('(').find(|&(at, _)| starts_game(&cursor.rest[at..]))?.0;
        cursor.advance(start);
        Some(cursor.game())
    })
}

fn starts_game(text: &str) -> bool {
    let Some(node) = text[1..].trim_start().strip_prefix(';') else { return false };
    let node = node.trim_start();
    node.starts_with([';', '(', ')']) || property_name(node).is_some()
}

/// Whether a text begins with a game whose first property only a first node has.
fn starts_root(text: &str) -> bool {
    let node = text.strip_prefix('(').and_then(|rest| rest.trim_start().strip_prefix(';'));
    node.and_then(|node| property_name(node.trim_start())).is_some_and(|name| ROOT_PROPERTIES.contains(&name))
}

/// The name at the start of a text, if a value follows it.
fn property_name(text: &str) -> Option<&str> {
    let (name, rest) = split_while(text, |c| c.is_ascii_alphabetic());
    (!name.is_empty() && rest.trim_start().starts_with('[')).then_some(name)
}

/// Old files spell names out, as in `AddBlack`, where only the capitals count.
fn short_name(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte.is_ascii_uppercase()) {
        name.into()
    } else if name.bytes().all(|byte| byte.is_ascii_lowercase()) {
        name.to_ascii_uppercase().into()
    } else {
        name.replace(|c: char| c.is_ascii_lowercase(), "").into()
    }
}

/// The length of the value at the start of a text. If it is not closed, the error says where the next game begins.
///
/// Many writers leave a `]` in a comment unescaped, so one ends the value only if SGF goes on after it.
fn value_length(text: &str) -> Result<usize, usize> {
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'\n' if starts_root(&text[at + 1..]) && !is_quoted(&text[at + 1..]) => return Err(at),
            b']' => {
                let rest = text[at + 1..].trim_start();
                if rest.is_empty() || rest.starts_with(['[', ';', '(', ')']) || property_name(rest).is_some()
                {
                    return Ok(at);
                }
            }
            _ => {}
        }
    }
    Err(text.len())
}

/// Whether the game at the start of a text stands within a comment, which shows in its escaped `]`.
fn is_quoted(text: &str) -> bool {
    text.bytes().take(64).take_while(|&byte| byte != b']').last() == Some(b'\\')
}

#[derive(Clone)]
struct Cursor<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Cursor<'a> {
    fn advance(&mut self, length: usize) -> &'a str {
        let (passed, rest) = self.rest.split_at(length);
        self.line += passed.bytes().filter(|&byte| byte == b'\n').count();
        self.rest = rest;
        passed
    }

    /// Reads the game that begins here. One that is not closed ends where the next begins.
    fn game(&mut self) -> SgfGame<'a> {
        let mut game = SgfGame { line: self.line, properties: Vec::new(), fault: None };
        let mut depth = 0_usize;
        let mut nodes = 0_usize;
        let mut is_main_line = true;
        let mut name = Cow::from("");
        loop {
            self.advance(self.rest.len() - self.rest.trim_start().len());
            let line = self.line;
            let mut fault = None;
            match self.rest.chars().next() {
                Some('(') if depth == 0 || !starts_root(self.rest) => {
                    self.advance(1);
                    depth += 1;
                }
                None | Some('(') => {
                    game.fault.get_or_insert((game.line, Cause::CutShort("its closing parenthesis")));
                    return game;
                }
                Some(')') => {
                    self.advance(1);
                    is_main_line = false;
                    depth -= 1;
                    if depth == 0 {
                        return game;
                    }
                }
                Some(';') => {
                    self.advance(1);
                    nodes += 1;
                }
                Some('[') => {
                    self.advance(1);
                    match value_length(self.rest) {
                        Ok(length) => {
                            let value = &self.advance(length + 1)[..length];
                            if is_main_line && game.properties.len() == MAX_VALUES {
                                fault = Some(Cause::syntax("a main line of at most 100,000 values", value));
                            } else if is_main_line {
                                game.properties.push(Property {
                                    line,
                                    node: nodes - 1,
                                    name: name.clone(),
                                    value,
                                });
                            }
                        }
                        Err(length) => {
                            self.advance(length);
                            fault = Some(Cause::CutShort("the ] of a value"));
                        }
                    }
                }
                Some(c) => match property_name(self.rest) {
                    Some(found) => name = short_name(self.advance(found.len())),
                    None => {
                        let word = split_while(self.rest, |c| c.is_alphanumeric()).0;
                        fault = Some(Cause::syntax(
                            "a property such as B[dd]",
                            self.advance(word.len().max(c.len_utf8())),
                        ));
                    }
                },
            }
            if game.fault.is_none() {
                game.fault = fault.map(|cause| (line, cause));
            }
        }
    }
}
