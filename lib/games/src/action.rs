//! Moves as numbers, and how those numbers lie on the board by default.

use serde::{Deserialize, Serialize};
use spar_encoding::Geometry;

use crate::{Footprint, Symmetry};

/// A move, as its index in the game's action space. See [`Geometry`] for the numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Action(pub u16);

impl Action {
    /// An afterstate has no actions, but every encoded position has one. This one stands in, and is never played.
    #[doc(hidden)]
    pub const OF_AFTERSTATE: Self = Self(0);

    /// Its place in the action space, and so in the policy.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A square's column letter and row number, with `a1` at the top left. After `z` comes `aa`.
pub fn square_name(square: usize, geometry: Geometry) -> String {
    let row = square / geometry.cols;
    let col = square % geometry.cols;
    format!("{}{}{}", if col < 26 { "" } else { "a" }, char::from(b'a' + (col % 26) as u8), row + 1)
}

/// `c4` on the first action plane, `c4-1` on the next, and `extra0` for the first action off the board.
pub fn default_action_name(action: Action, geometry: Geometry) -> String {
    let squares = geometry.squares();
    let square = square_name(action.index() % squares, geometry);
    match action.index() / squares {
        0 => square,
        plane if plane < geometry.action_planes => format!("{square}-{plane}"),
        _ => format!("extra{}", action.index() - geometry.action_planes * squares),
    }
}

/// The action's own square, unless it is one of the extra actions.
#[inline]
pub fn default_footprint(action: Action, geometry: Geometry) -> Footprint {
    let squares = geometry.squares();
    let is_on_board = action.index() < geometry.action_planes * squares;
    if is_on_board { Footprint::on(action.index() % squares) } else { Footprint::OFF_BOARD }
}

/// Moves the action's square and keeps its plane. Extra actions stay as they are.
#[inline]
pub fn default_transform_action(action: Action, symmetry: Symmetry, geometry: Geometry) -> Action {
    let squares = geometry.squares();
    if action.index() >= geometry.action_planes * squares {
        return action;
    }
    let plane = action.index() / squares;
    Action((plane * squares + symmetry.square(action.index() % squares, geometry)) as u16)
}
