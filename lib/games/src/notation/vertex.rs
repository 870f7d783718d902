//! Moves as GTP writes them. Its columns skip the letter I, which matters on boards of more than eight.

use crate::{Action, Grid, Position, Rules, square_name};

/// The place in the alphabet of a column's letter. Programs for hexagonal boards keep the I.
pub fn gtp_column(col: usize, rules: &Rules) -> usize {
    col + usize::from(col >= 8 && rules.look.grid == Grid::Squares && rules.geometry.cols <= 25)
}

/// A legal action's name in GTP. One that is not called after its square keeps its name.
pub fn gtp_name(position: &Position, action: Action, rules: &Rules) -> String {
    let name = position.action_name(action);
    let col = action.index() % rules.geometry.cols;
    if gtp_column(col, rules) == col || name != square_name(action.index(), rules.geometry) {
        return name;
    }
    format!("{}{}", char::from(b'a' + gtp_column(col, rules) as u8), &name[1..])
}

/// The legal action with this name in GTP, in either case.
pub fn parse_gtp_name(position: &Position, name: &str, rules: &Rules) -> Option<Action> {
    position.legal_actions().find(|&action| gtp_name(position, action, rules).eq_ignore_ascii_case(name))
}
