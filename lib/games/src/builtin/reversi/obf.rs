//! OBF, the format of solved Reversi positions: a board, then scores such as `G8:+18`, separated by `;`.

use super::board::BoardText;
use crate::notation::{
    Cause, PositionFormat, Problem, parse_score,
    replay::strip_pass,
    text::is_separator,
    words::{Spelling, is_name, words},
};

pub(super) fn read_line(line: usize, text: &str, board: BoardText) -> Result<Problem, Cause> {
    let ((position, named), items) = board.read_start(text)?;
    let stuck = position.to_move() != named;
    let mut scores = Vec::new();
    let mut best = None;
    let items = items.split(';').map(|item| item.trim_matches(is_separator));
    for item in items.filter(|item| !item.is_empty() && !is_title(item)) {
        let (name, written) =
            item.split_once(':').map_or((None, item), |(name, rest)| (Some(name.trim()), rest));
        let score = parse_score(written, board.squares())?;
        best = best.max(Some(score));
        let Some(name) = name.filter(|name| !(stuck && strip_pass(name) == Some(""))) else { continue };
        let action = position.parse_action(name).filter(|_| !stuck);
        let action = action.ok_or_else(|| Cause::syntax("a legal move of the side to move", name))?;
        if scores.iter().any(|&(scored, _)| scored == action) {
            return Err(Cause::syntax("one score for each move", item));
        }
        scores.push((action, score));
    }
    Ok(Problem { line, passed: stuck && position.outcome().is_none(), position, named, scores, best })
}

/// Whether an item names the position, as `FFO 40` does.
fn is_title(item: &str) -> bool {
    is_name(item)
        && !item.contains([':', '+', '-'])
        && !words(item).any(|word| Spelling::Squares.is_moves(word))
}
