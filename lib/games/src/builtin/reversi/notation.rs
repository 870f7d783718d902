//! Reversi's conventions in game files.

use super::{
    Reversi6, Reversi8,
    board::BoardText,
    ggf::{ANTI_REVERSI, Ggf},
    obf,
    wthor::Wthor,
};
use crate::{
    Action, Position, Rules,
    notation::{Cause, FileFormat, Notation, PositionFormat, Problem, ProblemFormat, StoneGame, Stones, WrittenGame, words::is_digits},
};

#[derive(Debug)]
pub(super) struct ReversiNotation(pub BoardText);

impl Notation for ReversiNotation {
    /// The default names every legal action, which allocates, and would dominate the reading of a large base.
    fn parse_move<'a>(&self, _: &Position, text: &'a str) -> Option<(Action, &'a str)> {
        let square = self.0.square(text)?;
        Some((Action(square as u16), &text[2..]))
    }

    /// Two hyphens are a pass.
    fn skip_joiner<'a>(&self, after_move: &'a str) -> &'a str {
        after_move.strip_prefix('-').filter(|rest| !rest.starts_with('-')).unwrap_or(after_move)
    }

    /// Passes keep the numbered pairs in step with the colours.
    fn writes_passes(&self) -> bool {
        true
    }

    fn result_text(&self, end: &Position) -> Option<String> {
        self.0.score(end).map(|(black, white)| format!("{black}-{white}"))
    }

    fn is_result_text(&self, word: &str) -> bool {
        word.split_once('-').is_some_and(|(black, white)| is_digits(black) && is_digits(white))
    }

    fn is_default_variant(&self) -> bool {
        self.0.size == 8
    }

    fn check_variant(&self, variant: &str) -> Result<(), Cause> {
        if variant.contains("anti") {
            return Err(ANTI_REVERSI);
        }
        let size = match self.other_sizes().iter().find(|other| other.name == variant) {
            Some(other) => Some(other.geometry.cols),
            None => variant.split_once('x').filter(|(a, b)| a == b).and_then(|(size, _)| size.parse().ok()),
        };
        size.map_or(Ok(()), |size| self.0.check_size(size))
    }

    fn other_sizes(&self) -> Vec<Rules> {
        let sizes = [Rules::of::<Reversi8>(), Rules::of::<Reversi6>()];
        sizes.into_iter().filter(|other| other.geometry.cols != self.0.size).collect()
    }

    fn protocol_name(&self) -> Option<&'static str> {
        Some("Othello")
    }

    fn positions(&self) -> Option<&dyn PositionFormat> {
        Some(&self.0)
    }

    fn problems(&self) -> Option<&dyn ProblemFormat> {
        Some(self)
    }

    fn stones(&self) -> Option<&dyn StoneGame> {
        Some(self)
    }

    fn formats(&self) -> &'static [&'static dyn FileFormat] {
        &[&Ggf, &Wthor]
    }
}

impl ProblemFormat for ReversiNotation {
    fn read_line(&self, line: usize, text: &str, _: &Rules) -> Result<Problem, Cause> {
        obf::read_line(line, text, self.0)
    }
}

impl StoneGame for ReversiNotation {
    fn sgf_number(&self) -> u32 {
        2
    }

    fn set_up(&self, stones: &Stones, _: &Rules) -> Result<WrittenGame, String> {
        Ok(WrittenGame::starting_at(self.0.with_discs(stones)))
    }
}
