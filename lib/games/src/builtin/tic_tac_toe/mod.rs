//! Tic-tac-toe: small enough to be learned perfectly within a test.

use spar_encoding::Geometry;

use crate::{
    Action, ExhaustiveSolver, Game, Look, Outcome, Player, Solver, Symmetry,
    bitboard::{Sides, placements},
};

/// One octal digit is one row.
const BOARD: u64 = 0o777;
const LINES: [u64; 8] = [0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124];

/// Tic-tac-toe. Planes: own marks and the opponent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TicTacToe(Sides);

impl Game for TicTacToe {
    const NAME: &'static str = "tictactoe";
    const GEOMETRY: Geometry = Geometry::placement(3, 3, 2);
    const MAX_MOVES: usize = 9;
    const SYMMETRIES: &'static [Symmetry] = &Symmetry::ALL;
    const LOOK: Look = Look::STONES.with_sides("X", "O").with_board(0x7d8898);
    const DEFAULTS: &'static str = include_str!("defaults.toml");

    fn start() -> Self {
        Self(Sides::EMPTY)
    }

    fn to_move(&self) -> Player {
        self.0.to_move
    }

    fn outcome(&self) -> Option<Outcome> {
        if LINES.iter().any(|line| line & !self.0.other == 0) {
            return Some(Outcome::Win(self.to_move().opponent()));
        }
        (self.0.occupied() == BOARD).then_some(Outcome::Draw)
    }

    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        placements(if self.outcome().is_some() { 0 } else { BOARD & !self.0.occupied() })
    }

    fn play(&mut self, action: Action) {
        self.0.own |= 1 << action.0;
        self.0.end_turn();
    }

    fn write_planes(&self, planes: &mut [u64]) {
        planes.copy_from_slice(&[self.0.own, self.0.other]);
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.0.owner(square)
    }

    fn solver() -> Option<Box<dyn Solver>> {
        Some(Box::new(ExhaustiveSolver::<Self>::default()))
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        Self(self.0.transformed(symmetry, Self::GEOMETRY))
    }
}
