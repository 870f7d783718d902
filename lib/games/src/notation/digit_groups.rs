//! Tells moves from scores in games whose moves are digits, where `44536 12` could be either.

use super::{
    Cause,
    text::snippet,
    words::{is_digits, is_gap, is_number, split_words_while, words},
};
use crate::Rules;

/// What a file means by a second group of digits. One line seldom shows it, so all of them decide together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SecondGroup {
    /// More moves, as in `44 53 61`.
    Moves,
    /// The score of the position, or the first of one for each column.
    Score,
    /// The file does not show which.
    Unknown,
}

impl SecondGroup {
    /// `runs` has each line's moves, with the numbers that follow them.
    pub fn of<'a>(runs: impl Iterator<Item = &'a str> + Clone, rules: &Rules) -> Self {
        let first_length = |run| words(run).next().map_or(0, str::len);
        let shows_moves = |run| first_length(run) >= 2 && words(without_signed(run)).count() >= 3;
        let shows_score = |run| first_length(run) >= 3 && ends_in_scores(run, rules);
        if runs.clone().all(|run| are_even(words(without_signed(run))))
            && runs.clone().any(|run| shows_moves(run) && !shows_score(run))
        {
            Self::Moves
        } else if runs.clone().any(shows_score) {
            Self::Score
        } else {
            Self::Unknown
        }
    }

    /// The part of a run that is moves.
    pub fn moves<'a>(self, run: &'a str, rules: &Rules) -> Result<&'a str, Cause> {
        if self == Self::Score && ends_in_scores(run, rules) {
            return Ok(words(run).next().unwrap_or(run));
        }
        let moves = without_signed(run);
        let are_single = words(moves).all(|word| word.len() == 1) && !has_field_apart(moves);
        match words(moves).nth(1) {
            Some(_) if !are_single && self != Self::Moves => Err(Cause::MovesOrNumber(snippet(run))),
            _ => Ok(moves),
        }
    }
}

/// Whether all groups have the length of the first, but for a shorter last one.
pub(super) fn are_even<'a>(groups: impl Iterator<Item = &'a str> + Clone) -> bool {
    let lengths = groups.map(str::len);
    let first = lengths.clone().next();
    let mut uneven = lengths.skip_while(|&length| Some(length) == first);
    uneven.next().is_none_or(|last| Some(last) < first) && uneven.next().is_none()
}

/// Whether spaces separate the moves, and another mark sets one number apart from them: `4 4 5 3,1`.
fn has_field_apart(run: &str) -> bool {
    let fields = run.split(|c| c != ' ' && is_gap(c)).map(|field| words(field).count());
    let counts: Vec<_> = fields.filter(|&count| count > 0).take(3).collect();
    matches!(counts[..], [1, moves] | [moves, 1] if moves >= 3)
}

/// Drops the last words if they cannot be moves, such as `-2`, `0.5` and `1-0`.
fn without_signed(run: &str) -> &str {
    let is_signed = |word: &str| is_number(word) && !is_digits(word);
    let (moves, rest) = split_words_while(run, |word| !is_signed(word));
    if words(rest).all(is_signed) { moves } else { run }
}

/// Whether one score follows the first word, or one for each column.
fn ends_in_scores(run: &str, rules: &Rules) -> bool {
    // A score counts the pieces that the winner has left.
    let most = rules.geometry.squares().div_ceil(2) + 1;
    let is_score = |word: &str| {
        word.parse::<isize>().map_or(is_number(word) && !is_digits(word), |n| n.unsigned_abs() <= most)
    };
    let mut scores = words(run).skip(1);
    [1, rules.geometry.cols].contains(&scores.clone().count()) && scores.all(is_score)
}
