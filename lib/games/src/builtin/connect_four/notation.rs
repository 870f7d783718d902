//! Solved Connect Four positions: the columns played, then one score, or one for each column.

use super::COLS;
use crate::{
    Rules,
    notation::{Cause, Notation, Problem, ProblemFormat, parse_score, replay::Replay, text::is_separator},
};

#[derive(Debug)]
pub(super) struct ConnectFourNotation;

impl Notation for ConnectFourNotation {
    fn problems(&self) -> Option<&dyn ProblemFormat> {
        Some(self)
    }
}

impl ProblemFormat for ConnectFourNotation {
    fn score_columns(&self) -> Option<usize> {
        Some(COLS)
    }

    fn read_line(&self, line: usize, text: &str, rules: &Rules) -> Result<Problem, Cause> {
        let (columns, rest) = text.split_once(is_separator).unwrap_or((text, ""));
        let mut replay = Replay::new(rules, None);
        replay.play_text(columns)?;
        let position = replay.position().clone();
        let geometry = rules.geometry;
        let words: Vec<_> =
            rest.split(is_separator).filter(|word| !word.is_empty()).take(geometry.cols + 1).collect();
        let mut scores = Vec::new();
        let best = match words[..] {
            [] => None,
            [only] => Some(parse_score(only, geometry.squares())?),
            _ if words.len() != geometry.cols => {
                return Err(Cause::syntax("one score, or one for each column", rest));
            }
            _ => {
                for (column, word) in words.into_iter().enumerate() {
                    match position.legal_actions().find(|action| action.index() % geometry.cols == column) {
                        Some(action) => scores.push((action, parse_score(word, geometry.squares())?)),
                        None if word == "-" => {}
                        None => return Err(Cause::syntax("- for a column that cannot be played", word)),
                    }
                }
                scores.iter().map(|&(_, score)| score).max()
            }
        };
        Ok(Problem { line, named: position.to_move(), position, passed: false, scores, best })
    }
}
