//! Finds the moves on a line of a transcript, among the numbers and the name that may stand around them.

use super::{
    Cause,
    digit_groups::SecondGroup,
    text::tag_value,
    words::{Spelling, is_gap, is_name, is_number, split_words_while, words},
};
use crate::Rules;

/// What the lines of one file have in common.
pub(super) struct LineLayout {
    spelling: Spelling,
    second_group: SecondGroup,
    always_before: bool,
    always_after: bool,
}

/// A line in three parts. Each gap belongs to the part that follows it.
struct Parts<'a> {
    before: &'a str,
    moves: &'a str,
    after: &'a str,
}

impl LineLayout {
    pub fn of<'a>(lines: impl Iterator<Item = &'a str> + Clone, spelling: Spelling, rules: &Rules) -> Self {
        let lines = lines.map(move |line| Parts::of(line, spelling)).filter(|parts| !parts.moves.is_empty());
        let second_group = match spelling {
            Spelling::Digits => SecondGroup::of(lines.clone().map(|parts| parts.moves), rules),
            _ => SecondGroup::Moves,
        };
        Self {
            spelling,
            second_group,
            always_before: lines.clone().all(|parts| !parts.before.is_empty()),
            always_after: lines.clone().all(|parts| !parts.after.is_empty()),
        }
    }

    /// A line's moves and its name. Where the rest is not clearly numbers or a name, all of the line counts as moves,
    /// so that replaying it names the word at fault.
    pub fn split<'a>(&self, line: &'a str, rules: &Rules) -> Result<(&'a str, Option<String>), Cause> {
        let parts = Parts::of(line, self.spelling);
        if parts.moves.is_empty() || !self.accepts_before(&parts) || !self.accepts_after(&parts) {
            return Ok((line, None));
        }
        let moves = match self.spelling {
            Spelling::Digits => self.second_group.moves(parts.moves, rules)?,
            _ => parts.moves,
        };
        let names = [parts.before, parts.after].map(without_numbers);
        let names: Vec<_> = names.into_iter().filter(|name| !name.is_empty()).collect();
        Ok((moves.trim_start_matches(is_gap), tag_value(&names.join(", "))))
    }

    fn accepts_before(&self, parts: &Parts) -> bool {
        let name = without_numbers(parts.before);
        let is_alone = self.spelling.is_long(parts.moves) && without_numbers(parts.after).is_empty();
        if parts.before.is_empty() {
            true
        } else if name.is_empty() && self.spelling == Spelling::Digits && !is_alone {
            // In `4453.0 12` the moves are the first number, so only a place in a list may stand before short ones.
            self.always_before && parts.before.ends_with(['.', ')'])
        } else if name.is_empty() {
            // Before moves that stand apart, one stray number is more likely a mistyped move.
            self.always_before || is_alone && words(parts.moves).count() == 1
        } else {
            is_name(name) && (is_alone || self.always_before && is_set_apart(parts.moves))
        }
    }

    fn accepts_after(&self, parts: &Parts) -> bool {
        let name = without_numbers(parts.after);
        let is_no_sentence = self.spelling.is_long(parts.moves)
            || is_set_apart(parts.after)
            || self.always_after && !name.starts_with(char::is_lowercase);
        name.is_empty() || is_name(name) && is_no_sentence && !self.has_more_moves(parts, name)
    }

    /// A name after moves that are run together may mention one square or small number: `Tiger, e6 line`.
    fn has_more_moves(&self, parts: &Parts, name: &str) -> bool {
        let has_digit = |word: &&str| word.contains(|c: char| c.is_ascii_digit());
        let mut more = words(parts.after).filter(has_digit).filter(|word| self.spelling.is_moves(word));
        let Some(word) = more.next() else { return false };
        let is_mention = word.len() <= 3
            && words(parts.moves).next().is_some_and(|first| first.len() > word.len().max(2))
            && name.contains(&format!(" {word}"));
        !is_mention || more.next().is_some()
    }
}

impl<'a> Parts<'a> {
    fn of(line: &'a str, spelling: Spelling) -> Self {
        let (before, rest) = split_at_colon(line, spelling)
            .unwrap_or_else(|| split_words_while(line, |word| !spelling.is_moves(word)));
        let (moves, after) = split_words_while(rest, |word| {
            spelling.is_moves(word) || spelling == Spelling::Digits && is_number(word)
        });
        Self { before, moves, after }
    }
}

/// A name that ends in a colon may mention a square or a small number: `Line 2: 4453`.
fn split_at_colon(line: &str, spelling: Spelling) -> Option<(&str, &str)> {
    let (name, rest) = line.split_at(line.find([':', '='])?);
    let is_label = !spelling.is_moves(words(name).next()?)
        && is_name(name)
        && words(name).all(|word| word.len() <= 3 || !spelling.is_moves(word))
        && words(rest).next().is_some_and(|word| word.len() > 3 && spelling.is_moves(word));
    is_label.then_some((name, rest))
}

/// Whether a part starts with a wider gap than the one between the words of a sentence.
fn is_set_apart(part: &str) -> bool {
    part.strip_prefix(' ').unwrap_or(part).starts_with(is_gap)
}

/// Drops the numbers before a name and the signed ones after it. `Line 2` keeps its number.
fn without_numbers(text: &str) -> &str {
    let mut name = split_words_while(text, is_number).1.trim_matches(is_gap);
    while let Some((rest, last)) = name.rsplit_once(is_gap)
        && is_number(last)
        && last.starts_with(['+', '-', '−', '–', '—'])
    {
        name = rest.trim_end_matches(is_gap);
    }
    name
}
