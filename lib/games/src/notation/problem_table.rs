//! Solved positions as CSV, with the columns in any order.

use super::{Cause, PositionFormat, table::Table, words::words};

const POSITION_NAMES: [&str; 6] = ["board", "obf", "position", "pos", "moves", "sequence"];

/// A table, and which of its columns hold a position and its scores.
pub(super) struct ProblemTable<'a> {
    table: Table<'a>,
    position: usize,
    scores: Vec<usize>,
}

impl<'a> ProblemTable<'a> {
    /// `None` unless the header names a column of positions.
    pub fn of(table: Table<'a>, score_columns: Option<usize>) -> Option<Self> {
        let names = &table.names;
        let position =
            POSITION_NAMES.iter().find_map(|wanted| names.iter().position(|name| name == wanted))?;
        // The scores of moves are headed by the moves' numbers, as in `3` or `col3`.
        let numbered =
            (0..names.len()).filter(|&column| names[column].ends_with(|c: char| c.is_ascii_digit()));
        let mut scores: Vec<_> = numbered.collect();
        if position == 0 && score_columns == Some(names.len() - 1) {
            scores = (1..names.len()).collect();
        } else if scores.len() < 3 {
            let is_score = |name: &String| ["score", "value", "eval"].iter().any(|word| name.contains(word));
            scores = names.iter().position(is_score).into_iter().collect();
        }
        Some(Self { table, position, scores })
    }

    /// Each row as the line that a file without a header would have, with its number.
    pub fn lines(
        &self,
        positions: Option<&dyn PositionFormat>,
    ) -> impl Iterator<Item = (usize, Result<String, Cause>)> {
        self.table.rows().map(move |(line, row)| {
            let cell = |column: usize| row.get(column).unwrap_or_default();
            let text = self.table.check(&row).and_then(|()| {
                if cell(self.position).is_empty() {
                    return Err(Cause::CutShort("its position"));
                }
                let scores: Vec<_> = self.scores.iter().map(|&column| cell(column)).collect();
                let position = match cell(self.position) {
                    board if positions.is_some_and(|positions| positions.starts(board)) => {
                        self.table.with_side(&row, board)
                    }
                    // Apart, the second move would be read as a score.
                    moves => words(moves).collect(),
                };
                Ok(format!("{position};{}", scores.join(";")))
            });
            (line, text)
        })
    }
}
