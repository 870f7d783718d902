//! Reversi from the standard crossed start, on an even board of at most 8x8.

use std::cmp::Ordering;

use spar_encoding::Geometry;

use super::{Sides, columns, placements};
use crate::{Action, Game, Outcome, Player, Symmetry};

/// Reversi on the usual board.
pub type Reversi8 = Reversi<8>;
/// Reversi on a 6x6 board.
pub type Reversi6 = Reversi<6>;

/// Reversi on `N` by `N` squares. Black is [`Player::First`].
///
/// Planes: own discs, the opponent's, own legal moves, and the moves that the opponent would have.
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

    /// The position with these discs. If `to_move` has no move, the turn passes.
    pub fn from_discs(black: u64, white: u64, to_move: Player) -> Self {
        let (own, other) = if to_move == Player::First { (black, white) } else { (white, black) };
        Self::settled(Sides { own, other, to_move })
    }

    /// A player's discs.
    pub fn discs(&self, player: Player) -> u64 {
        if player == self.discs.to_move { self.discs.own } else { self.discs.other }
    }

    fn settled(mut discs: Sides) -> Self {
        let mut moves = Self::moves_of(discs.own, discs.other);
        if moves == 0 {
            discs.end_turn();
            moves = Self::moves_of(discs.own, discs.other);
        }
        Self { discs, moves }
    }

    /// The unbroken runs of `through` that start next to `from`, and the squares just past them.
    #[inline(always)]
    fn runs(from: u64, through: u64, step: impl Fn(u64) -> u64) -> (u64, u64) {
        let run = (1..N - 2).fold(step(from) & through, |run, _| run | step(run) & through);
        (run, step(run))
    }

    /// Both directions of every axis.
    #[inline(always)]
    fn rays(from: u64, other: u64) -> impl Iterator<Item = (u64, u64)> {
        Self::AXES.into_iter().flat_map(move |(shift, flippable)| {
            let through = other & flippable;
            [Self::runs(from, through, |set| set << shift), Self::runs(from, through, |set| set >> shift)]
        })
    }

    #[inline]
    fn moves_of(own: u64, other: u64) -> u64 {
        Self::rays(own, other).fold(0, |moves, (_, past)| moves | past) & !(own | other) & Self::BOARD
    }
}

impl<const N: usize> Game for Reversi<N> {
    const NAME: &'static str = match N {
        8 => "reversi",
        6 => "reversi6",
        4 => "reversi4",
        _ => panic!("a Reversi board has 4, 6 or 8 squares a side"),
    };
    const GEOMETRY: Geometry = Geometry::placement(N, N, 4);
    const MAX_MOVES: usize = N * N - 4;
    const SYMMETRIES: &'static [Symmetry] = &Symmetry::ALL;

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
        let (mut discs, placed) = (self.discs, 1 << action.0);
        let flips = Self::rays(placed, discs.other)
            .fold(0, |flips, (run, past)| flips | if past & discs.own != 0 { run } else { 0 });
        discs.own |= flips | placed;
        discs.other &= !flips;
        discs.end_turn();
        *self = Self::settled(discs);
    }

    fn write_planes(&self, planes: &mut [u64]) {
        let Sides { own, other, .. } = self.discs;
        planes.copy_from_slice(&[own, other, self.moves, Self::moves_of(other, own)]);
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.discs.owner(square)
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        let discs = self.discs.transformed(symmetry, Self::GEOMETRY);
        Self { discs, moves: Self::moves_of(discs.own, discs.other) }
    }
}
