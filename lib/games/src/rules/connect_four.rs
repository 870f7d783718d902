//! Connect Four on seven columns of six.

use spar_encoding::Geometry;

use super::{Sides, columns, placements};
use crate::{Action, Game, Outcome, Player, Symmetry};

const COLS: usize = 7;
const BOARD: u64 = columns(ConnectFour::GEOMETRY, 0, 6);
const BOTTOM_ROW: u64 = 0x7f << 35;
/// The bit distance between neighbours in each direction, and the squares at which a line of four can start.
const LINES: [(usize, u64); 4] = [
    (1, columns(ConnectFour::GEOMETRY, 0, 3)),
    (COLS - 1, columns(ConnectFour::GEOMETRY, 3, 6)),
    (COLS, BOARD),
    (COLS + 1, columns(ConnectFour::GEOMETRY, 0, 3)),
];

/// Connect Four. An action is the square on which the piece lands, and its name is the column, 1 to 7.
///
/// Planes: own pieces, the opponent's, and the squares on which a piece would land.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConnectFour(Sides);

impl ConnectFour {
    fn last_mover_won(&self) -> bool {
        let pieces = self.0.other;
        LINES.iter().any(|&(step, starts)| {
            let pairs = pieces & pieces >> step;
            pairs & pairs >> (2 * step) & starts != 0
        })
    }

    fn landing_squares(&self) -> u64 {
        (self.0.occupied() >> COLS | BOTTOM_ROW) & !self.0.occupied()
    }
}

impl Game for ConnectFour {
    const NAME: &'static str = "connect4";
    const GEOMETRY: Geometry = Geometry::placement(6, COLS, 3);
    const MAX_MOVES: usize = 42;
    const SYMMETRIES: &'static [Symmetry] = &[Symmetry::IDENTITY, Symmetry::MIRROR];

    fn start() -> Self {
        Self(Sides::EMPTY)
    }

    fn to_move(&self) -> Player {
        self.0.to_move
    }

    fn outcome(&self) -> Option<Outcome> {
        if self.last_mover_won() {
            return Some(Outcome::Win(self.to_move().opponent()));
        }
        (self.0.occupied() == BOARD).then_some(Outcome::Draw)
    }

    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        placements(if self.last_mover_won() { 0 } else { self.landing_squares() })
    }

    fn play(&mut self, action: Action) {
        self.0.own |= 1 << action.0;
        self.0.end_turn();
    }

    fn write_planes(&self, planes: &mut [u64]) {
        planes.copy_from_slice(&[self.0.own, self.0.other, self.landing_squares()]);
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.0.owner(square)
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        Self(self.0.transformed(symmetry, Self::GEOMETRY))
    }

    fn action_name(&self, action: Action) -> String {
        (action.index() % COLS + 1).to_string()
    }
}
