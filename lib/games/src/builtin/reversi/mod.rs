//! Reversi from the standard crossed start, on an even board of at most 8x8.

mod board;
mod features;
mod ggf;
mod notation;
mod obf;
mod solver;
mod wthor;

use std::cmp::Ordering;

use spar_encoding::Geometry;

use self::{board::BoardText, notation::ReversiNotation, solver::ReversiSolver};
pub use self::{
    ggf::{ggf_tags, ggf_turn, read_ggf_game},
    wthor::read_wthor_names,
};
use crate::{
    Action, Game, Look, Outcome, Player, Solver, Symmetry,
    bitboard::{Sides, columns, placements},
    notation::Notation,
};

/// Reversi on the usual board.
pub type Reversi8 = Reversi<8>;
/// Reversi on a 6x6 board.
pub type Reversi6 = Reversi<6>;

/// Reversi on `N` by `N` squares. Black is [`Player::First`].
///
/// Planes: own discs, the opponent's, own legal moves, the moves that the opponent would have, discs that either side
/// could turn now, discs that can never be turned, empty regions of odd size, and all empty squares if their number is odd.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reversi<const N: usize> {
    discs: Sides,
    /// The mover's legal moves; none only when the game is over.
    moves: u64,
}

impl<const N: usize> Reversi<N> {
    const BOARD: u64 = columns(Self::GEOMETRY, 0, N - 1);
    /// Discs in the outer columns cannot be flanked sideways, so leaving them out stops rays from wrapping.
    const INNER: u64 = columns(Self::GEOMETRY, 1, N - 2);
    /// The bit distance between neighbours along each axis, and the squares that can be flipped along it.
    const AXES: [(usize, u64); 4] =
        [(1, Self::INNER), (N - 1, Self::INNER), (N, Self::BOARD), (N + 1, Self::INNER)];

    const CORNERS: u64 = 1 | 1 << (N - 1) | 1 << (N * N - N) | 1 << (N * N - 1);
    /// For each square, the squares in line with it: four rays towards higher squares, then four towards lower.
    const RAYS: &[[u64; 8]; 64] = &{
        let steps: [(isize, isize); 8] =
            [(0, 1), (1, -1), (1, 0), (1, 1), (0, -1), (-1, 1), (-1, 0), (-1, -1)];
        let mut rays = [[0; 8]; 64];
        let mut index = 0;
        while index < N * N * 8 {
            let square = index / 8;
            let (down, right) = steps[index % 8];
            let mut row = (square / N).wrapping_add_signed(down);
            let mut col = (square % N).wrapping_add_signed(right);
            while row < N && col < N {
                rays[square][index % 8] |= 1 << (row * N + col);
                row = row.wrapping_add_signed(down);
                col = col.wrapping_add_signed(right);
            }
            index += 1;
        }
        rays
    };

    /// The position with these discs. If `to_move` has no move, the turn passes.
    pub fn from_discs(black: u64, white: u64, to_move: Player) -> Self {
        let (own, other) = if to_move == Player::First { (black, white) } else { (white, black) };
        Self::passing_if_stuck(Sides { own, other, to_move })
    }

    /// A player's discs.
    pub fn discs(&self, player: Player) -> u64 {
        self.discs.of(player)
    }

    fn passing_if_stuck(mut discs: Sides) -> Self {
        let mut moves = Self::moves_of(discs.own, discs.other);
        if moves == 0 {
            discs.end_turn();
            moves = Self::moves_of(discs.own, discs.other);
        }
        Self { discs, moves }
    }

    /// The runs of `through` that start beside a square of `from`: up an axis, and down it.
    #[inline(always)]
    fn runs(from: u64, through: u64, shift: usize) -> [u64; 2] {
        // By single steps, and then by double ones.
        let up_pairs = through & through << shift;
        let down_pairs = through & through >> shift;
        let mut up = from << shift & through;
        let mut down = from >> shift & through;
        up |= up << shift & through;
        down |= down >> shift & through;
        for _ in 0..2 {
            up |= up << (2 * shift) & up_pairs;
            down |= down >> (2 * shift) & down_pairs;
        }
        [up, down]
    }

    #[inline]
    fn moves_of(own: u64, other: u64) -> u64 {
        let mut moves = 0;
        for (shift, flippable) in Self::AXES {
            let [up, down] = Self::runs(own, other & flippable, shift);
            moves |= up << shift | down >> shift;
        }
        moves & !(own | other) & Self::BOARD
    }

    /// The discs that a move turns. On each ray, the nearest square that is not the opponent's must be ours.
    #[inline]
    fn flips(own: u64, other: u64, square: usize) -> u64 {
        let rays = &Self::RAYS[square % 64];
        let mut flips = 0;
        for ray in &rays[..4] {
            let stops = ray & !other;
            flips |= (stops & stops.wrapping_neg() & own).saturating_sub(1) & ray;
        }
        for ray in &rays[4..] {
            let nearest = 1_u64 << (ray & !other | 1).ilog2();
            flips |= ((nearest & own & ray) << 1).wrapping_neg() & ray;
        }
        flips
    }

    /// Mobility and corners, less discs diagonally next to an empty corner, for the player to move.
    fn evaluate([own, other]: [u64; 2]) -> i32 {
        let open = Self::CORNERS & !(own | other);
        let risky = (open << (N + 1) | open << (N - 1) | open >> (N + 1) | open >> (N - 1)) & Self::INNER;
        let count = |squares: u64| squares.count_ones() as i32;
        let worth = |own, other| {
            4 * count(Self::moves_of(own, other)) + 32 * count(own & Self::CORNERS) - 12 * count(own & risky)
        };
        worth(own, other) - worth(other, own)
    }
}

impl<const N: usize> Game for Reversi<N> {
    const NAME: &'static str = match N {
        8 => "reversi",
        6 => "reversi6",
        _ => panic!("a Reversi board has 6 or 8 squares a side"),
    };
    const GEOMETRY: Geometry = Geometry::placement(N, N, 8);
    const MAX_MOVES: usize = N * N - 4;
    const FAMILY: &'static str = "reversi";
    const SYMMETRIES: &'static [Symmetry] = &Symmetry::ALL;
    const LOOK: Look = Look::STONES.with_board(0x2c7a55);
    const DEFAULTS: &'static str =
        if N == 8 { include_str!("defaults.toml") } else { include_str!("defaults_6x6.toml") };
    const NOTATION: &'static dyn Notation = &ReversiNotation(BoardText::sized::<N>());

    fn start() -> Self {
        let top_left = 1 << ((N / 2 - 1) * (N + 1));
        Self::from_discs(top_left << 1 | top_left << N, top_left | top_left << (N + 1), Player::First)
    }

    fn to_move(&self) -> Player {
        self.discs.to_move
    }

    fn outcome(&self) -> Option<Outcome> {
        (self.moves == 0).then(|| match self.discs.own.count_ones().cmp(&self.discs.other.count_ones()) {
            Ordering::Greater => Outcome::Win(self.to_move()),
            Ordering::Less => Outcome::Win(self.to_move().opponent()),
            Ordering::Equal => Outcome::Draw,
        })
    }

    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        placements(self.moves)
    }

    fn play(&mut self, action: Action) {
        let mut discs = self.discs;
        let placed = 1 << action.0;
        let flips = Self::flips(discs.own, discs.other, action.index());
        discs.own |= flips | placed;
        discs.other &= !flips;
        discs.end_turn();
        *self = Self::passing_if_stuck(discs);
    }

    fn write_planes(&self, planes: &mut [u64]) {
        let Sides { own, other, .. } = self.discs;
        let empty = Self::BOARD & !(own | other);
        planes.copy_from_slice(&[
            own,
            other,
            self.moves,
            Self::moves_of(other, own),
            Self::flippable(own, other),
            Self::stable(own, other),
            Self::odd_regions(empty),
            if empty.count_ones() % 2 == 1 { empty } else { 0 },
        ]);
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.discs.owner(square)
    }

    fn heuristic(&self) -> i32 {
        Self::evaluate([self.discs.own, self.discs.other])
    }

    fn solver() -> Option<Box<dyn Solver>> {
        Some(Box::new(ReversiSolver::<N>::new()))
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        let discs = self.discs.transformed(symmetry, Self::GEOMETRY);
        Self { discs, moves: Self::moves_of(discs.own, discs.other) }
    }
}
