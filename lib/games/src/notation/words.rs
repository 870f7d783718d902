//! Tells moves, numbers and names apart by their look, so that a mistyped move is never taken for a name.

use std::iter;

use super::{
    replay::strip_pass,
    text::{is_separator, split_while},
};
use crate::Rules;

/// What the names of a game's moves look like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spelling {
    /// They start with a square, such as `f5`.
    Squares,
    /// Each is one digit, so a number looks like moves.
    Digits,
    /// A general game's: each is a whole word, which may look like a number or a result.
    Words,
    /// Any word may be a move.
    Other,
}

impl Spelling {
    pub fn of(rules: &Rules) -> Self {
        if rules.is_general {
            return Self::Words;
        }
        let geometry = rules.geometry;
        let all_on_board = geometry.actions() == geometry.action_planes * geometry.squares();
        let start = rules.start();
        if all_on_board && start.legal_actions().all(|action| starts_with_square(start.action_name(action))) {
            return Self::Squares;
        }
        // Later moves count too: the second player's pits may be numbered 7 to 12.
        let positions = iter::successors(Some(start), |position| {
            let mut next = position.clone();
            next.play(position.legal_actions().next()?).then_some(next)
        });
        let all_digits = positions.take(rules.max_moves).all(|position| {
            let mut names = position.legal_actions().map(|action| position.action_name(action));
            names.all(|name| name.len() == 1 && is_digits(&name))
        });
        if all_digits { Self::Digits } else { Self::Other }
    }

    /// Whether a word is meant as moves, legal or not.
    pub fn is_moves(self, word: &str) -> bool {
        match self {
            Self::Squares => {
                let after_passes =
                    iter::successors(Some(word), |rest| strip_pass(rest)).last().unwrap_or(word);
                let squares = word.as_bytes().windows(2).filter(|pair| starts_with_square(pair));
                after_passes.is_empty() || starts_with_square(after_passes) || squares.count() > 1
            }
            Self::Digits => {
                is_digits(word) || word.starts_with(|c: char| c.is_ascii_digit()) && !is_number(word)
            }
            Self::Words | Self::Other => true,
        }
    }

    /// Whether moves are too long to be part of a title, such as `Round 12` or `Replies to f5`.
    pub fn is_long(self, moves: &str) -> bool {
        let least = if self == Self::Digits { 5 } else { 4 };
        moves.chars().filter(char::is_ascii_alphanumeric).count() >= least
    }
}

fn starts_with_square(text: impl AsRef<[u8]>) -> bool {
    matches!(text.as_ref(), [letter, digit, ..] if letter.is_ascii_alphabetic() && digit.is_ascii_digit())
}

pub(crate) fn is_digits(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a word is a score, a result, a rating, a date or a place in a list, or a dash that stands for one.
pub(crate) fn is_number(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_digit() || "+-−–—./()*½".contains(c))
}

/// Whether a text has more letters than a mistyped move would.
pub(crate) fn is_name(text: &str) -> bool {
    let letters = || text.chars().filter(|c| c.is_alphabetic());
    letters().count() >= 3 || letters().any(|letter| !letter.is_ascii())
}

/// What may stand between words: a separator of moves, or a mark that sets a name apart.
pub(crate) fn is_gap(c: char) -> bool {
    is_separator(c) || matches!(c, ':' | '=' | '|')
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(is_gap).filter(|word| !word.is_empty())
}

/// Splits after the longest start whose words all pass `test`. The gap there goes with the second part.
pub(crate) fn split_words_while(text: &str, test: impl Fn(&str) -> bool) -> (&str, &str) {
    let mut rest = text;
    loop {
        let (word, after) = split_while(rest.trim_start_matches(is_gap), |c| !is_gap(c));
        if word.is_empty() || !test(word) {
            return text.split_at(text.len() - rest.len());
        }
        rest = after;
    }
}
