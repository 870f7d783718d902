//! Backgammon positions as text: a diagram for people, and a line that can be read back.

use std::fmt;

use super::{
    Backgammon,
    board::{BAR, Board, CHECKERS, OFF, Side, opposite, pip_count},
    picture::LOOK,
};

const MARKS: [char; 2] = ['X', 'O'];

/// Reads `24:2 13:5 8:3 6:5`: each place with its checkers, where `bar` is a place too. The rest are off.
fn parse_side(text: &str) -> Result<Side, String> {
    let mut side: Side = [0; BAR + 1];
    side[OFF] = CHECKERS;
    for word in text.split_whitespace() {
        let invalid = || format!("{word:?} is not POINT:CHECKERS, with a point from 1 to 24 or bar");
        let (place, checkers) = word.split_once(':').ok_or_else(invalid)?;
        let place = match place.parse() {
            Ok(point @ 1..=24) => point,
            _ if place == "bar" => BAR,
            _ => return Err(invalid()),
        };
        let checkers: u8 = checkers.parse().map_err(|_| invalid())?;
        side[OFF] = side[OFF].checked_sub(checkers).ok_or("a side has at most 15 checkers")?;
        side[place] += checkers;
    }
    if side[OFF] == CHECKERS {
        return Err("each side needs a checker on the board".into());
    }
    Ok(side)
}

/// Reads the side on roll, a semicolon, and its opponent. Each numbers the points from its own side.
pub(super) fn parse_board(text: &str) -> Result<Board, String> {
    let (own, other) = text.split_once(';').ok_or("expected two sides, as in 24:2 13:5; bar:1 6:5")?;
    let board = Board { own: parse_side(own)?, other: parse_side(other)? };
    match (1..BAR).find(|&point| board.own[point] > 0 && board.other[opposite(point)] > 0) {
        Some(point) => Err(format!("both sides have checkers on the first side's point {point}")),
        None => Ok(board),
    }
}

/// The points are numbered from the side of the player on roll, as that player's moves are.
impl fmt::Display for Backgammon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Board { own, other } = &self.board;
        let own_mark = MARKS[self.seat()];
        let other_mark = MARKS[1 - self.seat()];
        let checkers = |point: usize| match (own[point], other[opposite(point)]) {
            (0, 0) => ".".to_owned(),
            (0, count) => format!("{count}{other_mark}"),
            (count, _) => format!("{count}{own_mark}"),
        };
        let row = |points: [usize; 12], cell: &dyn Fn(usize) -> String| {
            let cells = points.map(|point| format!("{:>4}", cell(point)));
            format!("{} |{}", cells[..6].concat(), cells[6..].concat())
        };
        let far = std::array::from_fn(|index| 13 + index);
        let near = std::array::from_fn(|index| 12 - index);
        writeln!(f, "{}", row(far, &|point| point.to_string()))?;
        writeln!(f, "{}", row(far, &checkers))?;
        writeln!(f, "{}", row(near, &checkers))?;
        writeln!(f, "{}", row(near, &|point| point.to_string()))?;
        let [mover, opponent] =
            [self.seat(), 1 - self.seat()].map(|seat| format!("{} ({})", LOOK.seat_name(seat), MARKS[seat]));
        for (name, side) in [(&mover, own), (&opponent, other)] {
            writeln!(f, "{name}: bar {}, off {}, pips {}", side[BAR], side[OFF], pip_count(side))?;
        }
        let dice: Vec<String> = self.dice().iter().map(u8::to_string).collect();
        if own[OFF] == CHECKERS {
            write!(f, "{mover} has won")
        } else if self.is_opening {
            write!(f, "Each side rolls one die")
        } else if dice.is_empty() {
            write!(f, "{mover} to roll")
        } else {
            write!(f, "{mover} to play {}", dice.join(" "))
        }
    }
}
