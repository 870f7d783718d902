//! Splits PGN into games, and each game into its tags and the words that are moves.

use super::{
    Cause, Notation,
    digit_groups::are_even,
    text::{is_separator, snippet, split_while, tag_value},
    words::{Spelling, is_number},
};
use crate::{MAX_PLAYERS, Rules};

const KEPT_TAGS: usize = 10 + MAX_PLAYERS;
/// Far more than any program writes.
const MAX_OTHER_TAGS: usize = 100;
/// The tags that name a general game's players, by seat.
pub(super) const SEAT_TAGS: [&str; MAX_PLAYERS] =
    ["Player1", "Player2", "Player3", "Player4", "Player5", "Player6", "Player7", "Player8"];
/// The results that a general game's move could also be called.
pub(super) const RESULTS_LIKE_MOVES: [&str; 2] = ["1-0", "0-1"];

/// The names of the tags that are kept, which are matched in either case.
fn kept_tags(notation: &dyn Notation) -> [&'static str; KEPT_TAGS] {
    let [first, second] = notation.side_tags();
    let named =
        ["event", "date", first, second, "comment", "opening", "result", "termination", "variant", "fen"];
    std::array::from_fn(|index| named.get(index).copied().unwrap_or_else(|| SEAT_TAGS[index - named.len()]))
}

/// One game, not yet checked against the rules.
#[derive(Default)]
pub(super) struct PgnGame<'a> {
    /// Its first line.
    pub line: usize,
    /// The values of the [`kept_tags`], in that order and still escaped.
    pub tags: [Option<&'a str>; KEPT_TAGS],
    /// The other tags' names and values.
    pub other_tags: Vec<(&'a str, &'a str)>,
    /// The result that follows the moves.
    pub last_word: Option<&'a str>,
    /// Moves and passes with their lines.
    pub words: Vec<(usize, &'a str)>,
    /// The first fault of syntax, with its line.
    pub fault: Option<(usize, Cause)>,
    /// The names of its first two tags.
    first_tags: Vec<&'a str>,
    move_number: Option<usize>,
}

impl<'a> PgnGame<'a> {
    /// Whether the tag at the start of a text belongs to the next game, this one having no moves. Programs also repeat
    /// tags within a game, so it takes the first tag again, after a blank line or with the second tag behind it.
    fn tags_start_again(&self, text: &str, after_blank_line: bool) -> bool {
        let is_tag = |index: usize, name: &str| {
            self.first_tags.get(index).is_some_and(|own| own.eq_ignore_ascii_case(name))
        };
        let Some((name, _, rest)) = tag(text) else { return false };
        let second_follows =
            tag_start(rest.trim_start()).is_some_and(|(next, _)| is_tag(1, next) && !is_tag(0, next));
        is_tag(0, name) && (after_blank_line || second_follows)
    }

    /// Of a repeated tag, the first value that says anything is kept.
    fn add_tag(&mut self, name: &'a str, value: &'a str, kept_tags: &[&str; KEPT_TAGS]) -> Result<(), Cause> {
        if self.first_tags.len() < 2 {
            self.first_tags.push(name);
        }
        let Some(index) = kept_tags.iter().position(|kept| kept.eq_ignore_ascii_case(name)) else {
            if self.other_tags.len() < MAX_OTHER_TAGS {
                self.other_tags.push((name, value));
            }
            return Ok(());
        };
        let earlier = self.tags[index].and_then(tag_value);
        if earlier.is_none() {
            self.tags[index] = Some(value);
        }
        let differs = earlier.zip(tag_value(value)).is_some_and(|(earlier, later)| earlier != later);
        match kept_tags[index] {
            "fen" if differs => Err(Cause::ConflictingTags("FEN")),
            "variant" if differs => Err(Cause::ConflictingTags("Variant")),
            _ => Ok(()),
        }
    }

    /// Whether a number is that of this move or the next one. Otherwise it is the start of a score such as `0.5`.
    fn count_move(&mut self, digits: &str) -> bool {
        let Ok(number) = digits.parse() else { return true };
        self.move_number.replace(number).is_none_or(|last| matches!(number.checked_sub(last), Some(0 | 1)))
    }

    /// Where moves are digits, a word of another length than the rest may be a score or a time.
    fn uneven_word(&self) -> Option<(usize, Cause)> {
        let moves = self.words.iter().map(|&(_, word)| word);
        let first = moves.clone().next()?.len();
        let &(line, word) = self.words.iter().find(|(_, word)| word.len() != first)?;
        let are_pairs = first == 2 && are_even(moves);
        (!are_pairs).then(|| (line, Cause::MovesOrNumber(snippet(word))))
    }
}

/// The games of a text.
#[derive(Clone)]
pub(super) struct PgnGames<'a> {
    rest: &'a str,
    line: usize,
    /// More words than this cannot be legal, so the rest need no memory.
    max_words: usize,
    notation: &'static dyn Notation,
    /// Whether a number looks like moves.
    digit_moves: bool,
    /// Whether any word of digits and hyphens may be a move.
    has_any_names: bool,
}

/// Whether a line begins with a tag or with the first move number.
pub(super) fn starts_game(line: &str) -> bool {
    tag_start(line).is_some() || line.starts_with("1.")
}

/// Whether the dots after a move's number announce the first player's move.
fn is_first_of_pair(dots: &str) -> bool {
    let after_first = dots.strip_prefix('.').unwrap_or(dots).trim_start_matches(' ');
    !after_first.starts_with(['.', '…'])
}

/// A tag's name, and what follows its opening quote.
fn tag_start(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = split_while(text.strip_prefix('[')?.trim_start(), |c| c.is_alphanumeric() || c == '_');
    Some((name, rest.trim_start().strip_prefix(['"', '“'])?))
}

/// A tag's name and value, and what follows it. Many writers leave quotes unescaped, so only one before a `]`
/// ends the value.
fn tag(text: &str) -> Option<(&str, &str, &str)> {
    let (name, rest) = tag_start(text)?;
    let mut chars = rest.char_indices().take_while(|&(_, c)| c != '\n');
    while let Some((at, c)) = chars.next() {
        if c == '\\' {
            chars.next();
        } else if matches!(c, '"' | '”')
            && let Some(after) = rest[at + c.len_utf8()..].trim_start().strip_prefix(']')
        {
            return Some((name, &rest[..at], after));
        }
    }
    None
}

impl<'a> PgnGames<'a> {
    pub fn new(text: &'a str, rules: &Rules) -> Self {
        Self {
            rest: text,
            line: 1,
            max_words: 2 * rules.max_moves + 16,
            notation: rules.notation,
            digit_moves: Spelling::of(rules) == Spelling::Digits,
            has_any_names: !rules.has_two_sides(),
        }
    }

    /// Moves on to `rest`, a tail of the text, and returns what it passed.
    fn advance_to(&mut self, rest: &'a str) -> &'a str {
        let passed = &self.rest[..self.rest.len() - rest.len()];
        self.line += passed.bytes().filter(|&byte| byte == b'\n').count();
        self.rest = rest;
        passed
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        self.advance_to(split_while(self.rest, test).1)
    }

    /// Skips a comment or a variation, and says whether it was closed. One that is not stops at the next tag
    /// line, so that it takes no other game with it.
    fn skip_comment_or_variation(&mut self) -> bool {
        let text = self.rest;
        let mut depth = 0usize;
        let mut in_comment = false;
        for (at, byte) in text.bytes().enumerate() {
            match byte {
                b'\n' if tag_start(text[at + 1..].trim_start_matches([' ', '\t'])).is_some() => {
                    self.advance_to(&text[at..]);
                    return false;
                }
                b'{' => in_comment = true,
                b'}' => in_comment = false,
                b'(' if !in_comment => depth += 1,
                b')' if !in_comment => depth -= 1,
                _ => {}
            }
            if depth == 0 && !in_comment {
                self.advance_to(&text[at + 1..]);
                return true;
            }
        }
        self.advance_to("");
        false
    }

    /// Skips the scores or ratings after a result on its line, which could pass for another game.
    fn skip_numbers(&mut self) {
        loop {
            let text = self.rest.trim_start_matches([' ', '\t']);
            let (word, rest) = split_while(text, |c| !is_separator(c));
            if word.is_empty() || !is_number(word) || word.starts_with("1.") {
                return;
            }
            self.advance_to(rest);
        }
    }

    fn is_result(&self, word: &str) -> bool {
        // Only replaying tells these from moves.
        if self.has_any_names && RESULTS_LIKE_MOVES.contains(&word) {
            return false;
        }
        matches!(word, "*" | "1-0" | "0-1" | "1/2-1/2" | "½-½") || self.notation.is_result_text(word)
    }
}

impl<'a> Iterator for PgnGames<'a> {
    type Item = PgnGame<'a>;

    fn next(&mut self) -> Option<PgnGame<'a>> {
        let mut game = PgnGame::default();
        loop {
            let gap = self.take_while(|c| c != ';' && is_separator(c));
            let new_lines = gap.matches('\n').count();
            let text = self.rest;
            let line = self.line;
            let (digits, after_digits) = split_while(text, |c| c.is_ascii_digit());
            let mut fault = None;
            match text.chars().next() {
                None => break,
                Some(';' | '%' | '#') => {
                    self.take_while(|c| c != '\n');
                    continue;
                }
                Some('{' | '(') if self.skip_comment_or_variation() => continue,
                Some('{' | '(') => fault = Some(Cause::CutShort("the end of a comment or variation")),
                Some('[') if !game.words.is_empty() && (new_lines > 0 || tag_start(text).is_some()) => break,
                Some('[') if game.tags_start_again(text, new_lines > 1) => break,
                Some('[') => match tag(text) {
                    Some((name, value, rest)) => {
                        fault = game.add_tag(name, value, &kept_tags(self.notation)).err();
                        self.advance_to(rest);
                    }
                    None => fault = Some(Cause::syntax("[Name \"value\"]", self.take_while(|c| c != '\n'))),
                },
                Some(_) if after_digits.starts_with(['.', '…']) => {
                    if digits == "1" && is_first_of_pair(after_digits) && !game.words.is_empty() {
                        break;
                    }
                    if self.digit_moves && !game.count_move(digits) {
                        fault =
                            Some(Cause::MovesOrNumber(snippet(split_while(text, |c| !is_separator(c)).0)));
                    }
                    self.advance_to(after_digits.trim_start_matches(['.', '…']));
                }
                Some(_) => {
                    let word = self.take_while(|c| !is_separator(c) && !matches!(c, '{' | '(' | '['));
                    if self.is_result(word) {
                        self.skip_numbers();
                        game.last_word = Some(word);
                        // A result that follows another one is no game.
                        if game.line == 0 {
                            game.last_word = None;
                            continue;
                        }
                        break;
                    }
                    let word = word.trim_end_matches(['!', '?']);
                    let is_remark = word.is_empty() || word.starts_with('$') || self.notation.is_remark(word);
                    if !is_remark && game.words.len() < self.max_words {
                        game.words.push((line, word));
                    }
                }
            }
            if game.line == 0 {
                game.line = line;
            }
            game.fault = game.fault.or(fault.map(|cause| (line, cause)));
        }
        if self.digit_moves && game.fault.is_none() {
            game.fault = game.uneven_word();
        }
        (game.line != 0).then_some(game)
    }
}
