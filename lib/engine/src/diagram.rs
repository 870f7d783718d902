//! Draws a board as text.

use spar_games::{Grid, Player, Rules};

/// The text begins with a line break. `letter` gives each column's place in the alphabet, since GTP skips `i`.
pub(crate) fn draw(
    rules: &Rules,
    owner: impl Fn(usize) -> Option<Player>,
    letter: impl Fn(usize) -> usize,
) -> String {
    let cols = rules.geometry.cols;
    let grid = rules.look.grid;
    let first_label = if grid == Grid::Columns { b'1' } else { b'a' };
    let mut text = String::from("\n  ");
    for col in 0..cols {
        text.push(' ');
        text.push(char::from(first_label + (letter(col) % 26) as u8));
    }
    for square in 0..rules.geometry.squares() {
        if square % cols == 0 {
            let row = square / cols;
            let indent = if grid == Grid::Hexagons { row } else { 0 };
            text += &format!("\n{:2}{:indent$}", row + 1, "");
        }
        text += match owner(square) {
            Some(Player::First) => " X",
            Some(Player::Second) => " O",
            None => " .",
        };
    }
    text
}
