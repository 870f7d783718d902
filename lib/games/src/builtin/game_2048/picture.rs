//! How the dashboard draws 2048.

use super::{Game2048, MAX_EXPONENT, SIDE, SQUARES};
use crate::{Cell, Look, Picture};

pub(super) const LOOK: Look = Look::NUMBERED.with_seats(&[("Player", 0xe8833a)]).with_board(0xb9b2a7);

/// The tiles from 2 upwards: from pale through red to gold at 2048, and then cool colours.
const TILE_COLOURS: [u32; MAX_EXPONENT] = [
    0xf4efe6, 0xf1e2c0, 0xf7bd7f, 0xf59f5b, 0xef7d52, 0xc93f2c, 0xf3df8a, 0xf0d364, 0xecc53f, 0xe6b422, 0xffc800,
    0x58c08f, 0x1f7f78, 0x2a6fbd, 0x5a4fc0, 0x8a3fa8, 0x2b2d38,
];

pub(super) fn picture(game: &Game2048) -> Picture {
    let cell = |square| match game.tile(square) {
        Some(tile) => Cell::label(tile).with_colour(TILE_COLOURS[tile.ilog2() as usize - 1]),
        None => Cell::EMPTY,
    };
    Picture::grid(SIDE, (0..SQUARES).map(cell))
}
