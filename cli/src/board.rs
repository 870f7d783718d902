//! A position as people and protocols see it, where a forced pass is a turn of its own.

use spar_games::{Action, Grid, Player, Position, Rules};

#[derive(Clone)]
pub struct Board {
    pub position: Position,
    /// The side that is not to move had no move, and may be said to pass.
    pub skipped: bool,
}

impl Board {
    pub fn new(position: Position) -> Self {
        Self { position, skipped: false }
    }

    /// After a legal action.
    pub fn after(&self, action: Action) -> Self {
        let mut position = self.position.clone();
        assert!(position.play(action), "the action was chosen among the legal ones");
        Self {
            skipped: position.outcome().is_none() && position.to_move() == self.position.to_move(),
            position,
        }
    }

    pub fn pieces(&self, rules: &Rules, side: Player) -> usize {
        (0..rules.geometry.squares()).filter(|&square| self.position.owner(square) == Some(side)).count()
    }

    /// It begins with a line break. The first player is X.
    pub fn picture(&self, rules: &Rules) -> String {
        draw(rules, |square| self.position.owner(square), |col| col)
    }
}

/// The picture of any pieces, where `letter` gives each column's place in the alphabet.
pub fn draw(
    rules: &Rules,
    owner: impl Fn(usize) -> Option<Player>,
    letter: impl Fn(usize) -> usize,
) -> String {
    let cols = rules.geometry.cols;
    let grid = rules.look.grid;
    let label =
        |col: usize| char::from(if grid == Grid::Columns { b'1' } else { b'a' } + (letter(col) % 26) as u8);
    let mut text: String = "\n  ".chars().chain((0..cols).flat_map(|col| [' ', label(col)])).collect();
    for square in 0..rules.geometry.squares() {
        if square % cols == 0 {
            let slant = if grid == Grid::Hexagons { square / cols } else { 0 };
            text += &format!("\n{:2}{:slant$}", square / cols + 1, "");
        }
        text += owner(square).map_or(" .", |owner| if owner == Player::First { " X" } else { " O" });
    }
    text
}
