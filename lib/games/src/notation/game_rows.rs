//! Writes games as CSV, one a row.

use super::{Tags, WriteError, WrittenGame, text::one_line, transcript};
use crate::{Rules, Turn};

/// A spreadsheet runs a cell that starts with one of these as a formula.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

pub(super) fn header(rules: &Rules) -> String {
    let for_each_seat = |name: &'static str| (1..=rules.players()).map(move |seat| format!("{name}{seat}"));
    let mut names = ["variant", "event", "date"].map(String::from).to_vec();
    names.extend(for_each_seat("player"));
    names.extend(for_each_seat("return"));
    names.extend(["opening", "comment", "transcript"].map(String::from));
    row(&names)
}

pub(super) fn is_header(line: &str, rules: &Rules) -> bool {
    line.starts_with("variant,") && line == header(rules).trim_end()
}

pub(super) fn write(game: &WrittenGame, rules: &Rules) -> Result<String, WriteError> {
    let moves = transcript::write(game, rules)?;
    let end = game.end();
    let returns = (end.turn() == Turn::Over).then(|| end.returns());
    let Tags { event, date, comment, opening, .. } = &game.tags;
    let cell = |text: Option<&str>| as_text(one_line(text.unwrap_or_default()).trim());
    let seats = 0..rules.players();

    let mut cells = [Some(rules.name), event.as_deref(), date.as_deref()].map(cell).to_vec();
    cells.extend(seats.clone().map(|seat| cell(game.tags.player(seat))));
    cells.extend(seats.map(|seat| returns.map(|returns| return_text(returns[seat])).unwrap_or_default()));
    cells.extend([opening.as_deref(), comment.as_deref(), Some(&moves)].map(cell));
    Ok(row(&cells))
}

/// A return with no needless decimals, and no sign on zero.
pub fn return_text(earned: f32) -> String {
    (earned + 0.0).to_string()
}

fn row(cells: &[String]) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells).expect("memory can be written");
    let bytes = writer.into_inner().expect("memory can be written");
    String::from_utf8(bytes).expect("the cells are text")
}

fn looks_like_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(FORMULA_STARTS)
}

/// Puts the apostrophe by which spreadsheets mark text before what would be a formula.
fn as_text(text: &str) -> String {
    if looks_like_formula(text) { format!("'{text}") } else { text.to_owned() }
}

/// Undoes [`as_text`].
pub(super) fn without_text_mark(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| looks_like_formula(text)).unwrap_or(cell)
}
