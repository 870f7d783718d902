//! Hex: Black joins the top to the bottom, and White the left to the right.

use spar::{Action, Game, Geometry, Grid, Look, Outcome, Player, Symmetry, bits};

const SIZE: usize = 7;
// In a set of cells, bit `row * SIZE + column` stands for that cell.
const BOARD: u64 = (1 << (SIZE * SIZE)) - 1;
const TOP: u64 = (1 << SIZE) - 1;
const BOTTOM: u64 = TOP << (SIZE * (SIZE - 1));
const LEFT: u64 = BOARD / TOP;
const RIGHT: u64 = LEFT << (SIZE - 1);
/// The two edges of each side.
const EDGES: [[u64; 2]; 2] = [[TOP, BOTTOM], [LEFT, RIGHT]];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Hex {
    /// Black's, then White's.
    stones: [u64; 2],
    to_move: Player,
    winner: Option<Player>,
}

/// Some cells, and the six around each.
fn around(cells: u64) -> u64 {
    let leftwards = (cells & !LEFT) >> 1;
    let rightwards = (cells & !RIGHT) << 1;
    let above = (cells | rightwards) >> SIZE;
    let below = (cells | leftwards) << SIZE;
    (cells | leftwards | rightwards | above | below) & BOARD
}

impl Hex {
    /// A side's stones that are joined to its one edge, and those that are joined to the other.
    fn joined(&self, side: Player) -> [u64; 2] {
        let stones = self.stones[side as usize];
        EDGES[side as usize].map(|edge| {
            let mut reached = stones & edge;
            let mut before = 0;
            while reached != before {
                before = reached;
                reached = around(reached) & stones;
            }
            reached
        })
    }
}

impl Game for Hex {
    const NAME: &'static str = "hex";
    const GEOMETRY: Geometry = Geometry::placement(SIZE, SIZE, 6);
    const MAX_MOVES: usize = SIZE * SIZE;
    const SYMMETRIES: &'static [Symmetry] = &[Symmetry::IDENTITY, Symmetry::HALF_TURN];
    const LOOK: Look = Look::STONES.with_sides("Black ↕", "White ↔").with_grid(Grid::Hexagons);

    fn start() -> Self {
        Self { stones: [0, 0], to_move: Player::First, winner: None }
    }

    fn to_move(&self) -> Player {
        self.to_move
    }

    fn outcome(&self) -> Option<Outcome> {
        self.winner.map(Outcome::Win)
    }

    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        let empty = if self.winner.is_some() { 0 } else { BOARD & !(self.stones[0] | self.stones[1]) };
        bits::of_word(empty).map(|cell| Action(cell as u16))
    }

    fn play(&mut self, action: Action) {
        self.stones[self.to_move as usize] |= 1 << action.index();
        let [one, other] = self.joined(self.to_move);
        self.winner = (one & other != 0).then_some(self.to_move);
        self.to_move = self.to_move.opponent();
    }

    /// For the player to move and then the opponent: the stones, the edges, and the stones that reach an edge.
    fn write_planes(&self, planes: &mut [u64]) {
        for (planes, side) in planes.chunks_mut(3).zip([self.to_move, self.to_move.opponent()]) {
            let edges = EDGES[side as usize];
            let joined = self.joined(side);
            planes.copy_from_slice(&[self.stones[side as usize], edges[0] | edges[1], joined[0] | joined[1]]);
        }
    }

    fn owner(&self, cell: usize) -> Option<Player> {
        [Player::First, Player::Second].into_iter().find(|&side| self.stones[side as usize] >> cell & 1 == 1)
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        Self { stones: self.stones.map(|stones| symmetry.bitboard(stones, Self::GEOMETRY)), ..*self }
    }
}
