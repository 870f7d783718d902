//! How the dashboard draws backgammon.

use super::{
    Backgammon, PASS,
    board::{BAR, OFF, opposite, pip_count},
    checker_move,
};
use crate::{Cell, Footprint, Look, Picture};

pub(super) const LOOK: Look = Look::STONES.with_board(0x2f6b57);

/// The cell of a place in a seat's own numbering. See [`Layout::Backgammon`](crate::Layout::Backgammon).
fn cell_of(seat: usize, place: usize) -> usize {
    match place {
        BAR => 24 + seat,
        OFF => 26 + seat,
        point if seat == 0 => point - 1,
        point => opposite(point) - 1,
    }
}

pub(super) fn picture(game: &Backgammon) -> Picture {
    let board = if game.seat() == 0 { game.board } else { game.board.turned() };
    let sides = [board.own, board.other];
    let mut cells = [Cell::EMPTY; 28];
    for (seat, side) in sides.iter().enumerate() {
        for (place, &checkers) in side.iter().enumerate().filter(|&(_, &checkers)| checkers > 0) {
            cells[cell_of(seat, place)] = Cell::stack(seat, checkers.into());
        }
    }
    let pips = sides.iter().map(|side| format!("{} pips", pip_count(side)));
    Picture::backgammon(cells).with_dice(game.dice().iter().copied()).with_seat_notes(pips)
}

pub(super) fn footprint(game: &Backgammon, action: usize) -> Footprint {
    if action == PASS {
        return Footprint::OFF_BOARD;
    }
    let (from, die) = checker_move(action);
    let to = from.saturating_sub(die.into());
    Footprint::between(cell_of(game.seat(), from), cell_of(game.seat(), to))
}
