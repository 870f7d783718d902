//! An analysis as the annotations of a game file.

use spar_games::{Rules, notation::Annotation};

use super::{notes::Note, sides};
use crate::terminal::returns;

/// One for each move. Values are for the seat `side`.
pub(super) fn annotations(notes: &[Note], side: usize, rules: &Rules) -> Vec<Annotation> {
    let value = |values: &[f32]| returns::expected(values[side], rules);
    let annotate = |note: &Note| {
        let Some(judged) = &note.judgement else { return Annotation::default() };
        let mut comment = format!("{} for {}", value(&judged.values), sides::name(side, rules));
        let mut better_line = Vec::new();
        if judged.mark.is_some() {
            comment += &format!("; {} gives {}", judged.best_as_written, value(&judged.best_values));
            better_line.clone_from(&judged.best_line);
        }
        Annotation { comment, mark: judged.mark, better_line }
    };
    notes.iter().map(annotate).collect()
}
