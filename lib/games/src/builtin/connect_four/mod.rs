//! Connect Four on seven columns of six.

mod notation;
mod solver;

use spar_encoding::Geometry;

use self::{notation::ConnectFourNotation, solver::ConnectFourSolver};
use crate::{
    Action, Game, Grid, Look, Outcome, Player, Solver, Symmetry,
    bitboard::{Sides, columns, placements},
    notation::Notation,
};

const COLS: usize = 7;
const BOARD: u64 = columns(ConnectFour::GEOMETRY, 0, 6);
const BOTTOM_ROW: u64 = 0x7f << 35;
/// Counted from the bottom. If the columns fill up by turns, these go to the first player.
const ODD_ROWS: u64 = BOTTOM_ROW | BOTTOM_ROW >> (2 * COLS) | BOTTOM_ROW >> (4 * COLS);
/// The bit distance between neighbours in each direction, and the squares at which a line of four can start.
const LINES: [(usize, u64); 4] = [
    (1, columns(ConnectFour::GEOMETRY, 0, 3)),
    (COLS - 1, columns(ConnectFour::GEOMETRY, 3, 6)),
    (COLS, BOARD),
    (COLS + 1, columns(ConnectFour::GEOMETRY, 0, 3)),
];

/// Connect Four. An action is the square on which the piece lands, and its name is the column, 1 to 7.
///
/// Planes: own pieces, the opponent's, the squares on which a piece would land, those that would complete a line of
/// ours and of theirs, all empty squares if the first player is to move, and the empty squares on the mover's rows.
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
        Self::landing(self.0.occupied())
    }

    /// A player's pieces.
    pub fn pieces(&self, player: Player) -> u64 {
        self.0.of(player)
    }

    fn landing(occupied: u64) -> u64 {
        (occupied >> COLS | BOTTOM_ROW) & !occupied
    }

    /// The empty squares that would complete a line of `own`.
    #[inline]
    fn threats(own: u64, other: u64) -> u64 {
        let mut threats = 0;
        for (step, starts) in LINES {
            let a = own & starts;
            let b = own >> step & starts;
            let c = own >> (2 * step) & starts;
            let d = own >> (3 * step) & starts;
            threats |=
                (b & c & d) | (a & c & d) << step | (a & b & d) << (2 * step) | (a & b & c) << (3 * step);
        }
        threats & BOARD & !(own | other)
    }
}

impl Game for ConnectFour {
    const NAME: &'static str = "connect4";
    const GEOMETRY: Geometry = Geometry::placement(6, COLS, 7);
    const MAX_MOVES: usize = 42;
    const SYMMETRIES: &'static [Symmetry] = &[Symmetry::IDENTITY, Symmetry::MIRROR];
    const LOOK: Look = Look::STONES
        .with_sides("Red", "Yellow")
        .with_pieces(0xd93b36, 0xf7cf3d)
        .with_board(0x2a55a8)
        .with_grid(Grid::Columns);
    const DEFAULTS: &'static str = include_str!("defaults.toml");
    const NOTATION: &'static dyn Notation = &ConnectFourNotation;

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
        let Sides { own, other, to_move } = self.0;
        let empty = BOARD & !(own | other);
        let is_first = to_move == Player::First;
        planes.copy_from_slice(&[
            own,
            other,
            self.landing_squares(),
            Self::threats(own, other),
            Self::threats(other, own),
            if is_first { empty } else { 0 },
            empty & if is_first { ODD_ROWS } else { !ODD_ROWS },
        ]);
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.0.owner(square)
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        Self(self.0.transformed(symmetry, Self::GEOMETRY))
    }

    /// Threats, and pieces near the centre.
    fn heuristic(&self) -> i32 {
        let worth = |own: u64, other| {
            let central = |reach: usize| (own & columns(Self::GEOMETRY, 3 - reach, 3 + reach)).count_ones();
            (8 * Self::threats(own, other).count_ones() + central(0) + central(1) + central(2)) as i32
        };
        worth(self.0.own, self.0.other) - worth(self.0.other, self.0.own)
    }

    fn solver() -> Option<Box<dyn Solver>> {
        Some(Box::new(ConnectFourSolver::new()))
    }

    fn action_name(&self, action: Action) -> String {
        (action.index() % COLS + 1).to_string()
    }
}
