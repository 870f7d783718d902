//! Reversi for three players on 8x8.
//!
//! A move must enclose a line of other players' discs, of either colour, and turns them. A player who cannot enclose
//! any puts a disc beside any other instead, so nobody passes or drops out. The game ends when the board is full.

mod features;
mod picture;

use std::fmt;

use crate::{GeneralGame, Geometry, Observation, Options, Setup, SetupError, Symmetry, Turn, bits};

const PLAYERS: usize = 3;
/// Each seat's discs, each seat's enclosing moves, the mover's legal moves, the stable discs, and a plane for each seat
/// that holds the empty squares while it is to move.
const GEOMETRY: Geometry = Geometry::placement(8, 8, 3 * PLAYERS + 2);
const CORNERS: u64 = 0x8100_0000_0000_0081;
const NOT_A_FILE: u64 = 0xfefe_fefe_fefe_fefe;
const NOT_H_FILE: u64 = 0x7f7f_7f7f_7f7f_7f7f;
/// How far one step in each direction shifts a bitboard, and the squares on which such a step can land. Opposite
/// directions are neighbours.
const STEPS: [(i32, u64); 8] = [
    (1, NOT_A_FILE),
    (-1, NOT_H_FILE),
    (8, u64::MAX),
    (-8, u64::MAX),
    (9, NOT_A_FILE),
    (-9, NOT_H_FILE),
    (7, NOT_H_FILE),
    (-7, NOT_A_FILE),
];
const MARKS: [char; PLAYERS] = ['X', 'O', '+'];

#[inline]
fn step(squares: u64, (shift, landing): (i32, u64)) -> u64 {
    landing & if shift > 0 { squares << shift } else { squares >> -shift }
}

/// The unbroken runs of `discs` that begin one step from a square of `from`.
#[inline]
fn runs(from: u64, discs: u64, direction: (i32, u64)) -> u64 {
    let first = step(from, direction) & discs;
    (0..5).fold(first, |found, _| found | step(found, direction) & discs)
}

/// Three-player Reversi. The seat with the most discs gets 1 and the others -1/2. Seats that tie for it share the win.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reversi3 {
    /// A bitboard for each seat.
    discs: [u64; PLAYERS],
    seat: usize,
}

impl Reversi3 {
    /// The seats' discs are on c4 and d5, d4 and e5, and e4 and c5.
    const START: Self = Self { discs: [1 << 26 | 1 << 35, 1 << 27 | 1 << 36, 1 << 28 | 1 << 34], seat: 0 };

    fn occupied(&self) -> u64 {
        self.discs.iter().fold(0, |all, discs| all | discs)
    }

    /// The empty squares from which a seat would enclose discs.
    fn enclosing_moves(&self, seat: usize) -> u64 {
        let own = self.discs[seat];
        let others = self.occupied() & !own;
        let beyond_runs = STEPS.map(|direction| step(runs(own, others, direction), direction));
        beyond_runs.iter().fold(0, |all, squares| all | squares) & !self.occupied()
    }

    fn moves(&self) -> u64 {
        let enclosing = self.enclosing_moves(self.seat);
        if enclosing != 0 {
            return enclosing;
        }
        STEPS.iter().fold(0, |all, &direction| all | step(self.occupied(), direction)) & !self.occupied()
    }

    /// The returns if each seat has this share of the win.
    fn returns_for(share: impl Fn(usize) -> f32) -> Vec<f32> {
        (0..PLAYERS).map(|seat| 1.5 * share(seat) - 0.5).collect()
    }
}

impl GeneralGame for Reversi3 {
    const NAME: &'static str = "reversi3";

    fn setup(_: &mut Options) -> Result<Setup<Self>, SetupError> {
        Ok(Setup::new(Self::START, PLAYERS, GEOMETRY)
            .with_returns(-0.5, 1.0)
            .with_max_moves(58)
            .with_symmetries(&Symmetry::ALL)
            .with_look(picture::LOOK)
            .with_defaults(include_str!("defaults.toml")))
    }

    fn turn(&self) -> Turn {
        if self.occupied() == u64::MAX { Turn::Over } else { Turn::Seat(self.seat) }
    }

    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        bits::of_word(self.moves())
    }

    fn play(&mut self, square: usize) {
        let placed = 1 << square;
        let own = self.discs[self.seat];
        let others = self.occupied() & !own;
        let mut gained = placed;
        for direction in STEPS {
            let run = runs(placed, others, direction);
            if step(run, direction) & own != 0 {
                gained |= run;
            }
        }
        self.discs = self.discs.map(|discs| discs & !gained);
        self.discs[self.seat] |= gained;
        self.seat = (self.seat + 1) % PLAYERS;
    }

    fn returns(&self) -> Vec<f32> {
        let counts = self.discs.map(u64::count_ones);
        let leads = |seat: usize| counts.iter().all(|&count| count <= counts[seat]);
        let leaders = (0..PLAYERS).filter(|&seat| leads(seat)).count();
        Self::returns_for(|seat| f32::from(leads(seat)) / leaders as f32)
    }

    fn observe(&self, observation: &mut Observation<'_>) {
        let mut write_plane = |plane: usize, squares: u64| {
            bits::of_word(squares).for_each(|square| observation.set_bit(plane, square));
        };
        for later in 0..PLAYERS {
            let seat = (self.seat + later) % PLAYERS;
            write_plane(later, self.discs[seat]);
            write_plane(PLAYERS + later, self.enclosing_moves(seat));
        }
        write_plane(2 * PLAYERS, self.moves());
        write_plane(2 * PLAYERS + 1, self.stable());
        // The seat tells who will move last, which a small network cannot work out by counting squares.
        write_plane(2 * PLAYERS + 2 + self.seat, !self.occupied());
    }

    fn owner(&self, square: usize) -> Option<usize> {
        self.discs.iter().position(|discs| discs >> square & 1 == 1)
    }

    /// Each seat is taken to win in proportion to its discs, of which one in a corner counts ten times.
    fn heuristic(&self) -> Option<Vec<f32>> {
        let weights = self.discs.map(|discs| (discs.count_ones() + 9 * (discs & CORNERS).count_ones()) as f32);
        let total: f32 = weights.iter().sum();
        Some(Self::returns_for(|seat| weights[seat] / total))
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        Self { discs: self.discs.map(|discs| symmetry.bitboard(discs, GEOMETRY)), ..*self }
    }
}

impl fmt::Display for Reversi3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  a b c d e f g h")?;
        for row in 0..8 {
            write!(f, "{}", row + 1)?;
            for col in 0..8 {
                write!(f, " {}", self.owner(8 * row + col).map_or('.', |seat| MARKS[seat]))?;
            }
            writeln!(f)?;
        }
        let counts = (0..PLAYERS).map(|seat| {
            format!("{} ({}) {}", picture::LOOK.seat_name(seat), MARKS[seat], self.discs[seat].count_ones())
        });
        write!(f, "Discs: {}", counts.collect::<Vec<_>>().join(", "))
    }
}
