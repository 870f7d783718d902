//! Go's conventions in files and in GTP.

use std::ops::RangeInclusive;

use super::{Go, text};
use crate::{
    Action, Position, Rules,
    notation::{Notation, StoneGame, Stones, WrittenGame},
};

#[derive(Debug)]
pub(super) struct GoNotation<const N: usize, const W: usize>;

impl<const N: usize, const W: usize> Notation for GoNotation<N, W> {
    /// The default names every legal action, which would dominate the reading of a large file.
    fn parse_word(&self, _: &Position, word: &str) -> Option<Action> {
        let action = if word.eq_ignore_ascii_case("pass") { Go::<N, W>::PASS } else { text::parse_vertex(word, N)? };
        Some(Action(action as u16))
    }

    fn has_two_sides(&self) -> bool {
        true
    }

    fn protocol_name(&self) -> Option<&'static str> {
        Some("Go")
    }

    fn stones(&self) -> Option<&dyn StoneGame> {
        Some(self)
    }
}

impl<const N: usize, const W: usize> StoneGame for GoNotation<N, W> {
    fn sgf_number(&self) -> u32 {
        1
    }

    fn set_up(&self, stones: &Stones, rules: &Rules) -> Result<WrittenGame, String> {
        rules.parse_position(&text::write(stones, N)).map(WrittenGame::starting_at)
    }

    fn handicap_points(&self, count: usize) -> Option<Vec<usize>> {
        text::handicap_points(count, N)
    }

    fn komi(&self, position: &Position) -> Option<f32> {
        position.downcast::<Go<N, W>>().map(Go::komi)
    }

    fn playable_komi(&self, rules: &Rules) -> Option<RangeInclusive<f32>> {
        rules.start().downcast::<Go<N, W>>().map(Go::playable_komi)
    }
}
