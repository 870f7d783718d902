//! Freestyle Gomoku: five or more in a row win, and nothing is forbidden.

mod psq;

use std::array;

use spar_encoding::{Geometry, bits};

use crate::{
    Action, Game, Outcome, Player, Symmetry,
    notation::{FileFormat, Notation, StoneGame},
};

/// Gomoku on the usual board.
pub type Gomoku15 = Gomoku<15>;
/// Gomoku on a board that is learned in minutes.
pub type Gomoku9 = Gomoku<9>;

/// The plain notation, SGF and Piskvork's files.
#[derive(Debug)]
struct GomokuNotation;

impl Notation for GomokuNotation {
    fn formats(&self) -> &'static [&'static dyn FileFormat] {
        &[&psq::Psq]
    }

    fn stones(&self) -> Option<&dyn StoneGame> {
        Some(self)
    }
}

impl StoneGame for GomokuNotation {
    fn sgf_number(&self) -> u32 {
        4
    }
}

/// Steps in rows and in columns.
const DIRECTIONS: [(isize, isize); 4] = [(0, 1), (1, 0), (1, 1), (1, -1)];

/// A set of squares, with a bit for each column of each row.
type Rows<const N: usize> = [u32; N];

/// Gomoku on `N` by `N` squares. Planes: own stones and the opponent's; then for each side the squares on which it
/// would make five, and those on which it would threaten to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gomoku<const N: usize> {
    own: Rows<N>,
    other: Rows<N>,
    to_move: Player,
    outcome: Option<Outcome>,
}

impl<const N: usize> Gomoku<N> {
    const ROW: u32 = (1 << N) - 1;

    /// The squares from which `steps` steps in a direction lead into the set.
    #[inline]
    fn shifted(set: &Rows<N>, (down, right): (isize, isize), steps: isize) -> Rows<N> {
        let slide = |row: u32| ((row << 4) >> (4 + right * steps)) & Self::ROW;
        array::from_fn(|row| set.get(row.wrapping_add_signed(down * steps)).map_or(0, |&row| slide(row)))
    }

    /// The empty squares in stretches of five that hold four of `stones` and nothing else; and those with three.
    fn threats(&self, stones: &Rows<N>) -> [Rows<N>; 2] {
        let empty = self.empty();
        let open: Rows<N> = array::from_fn(|row| stones[row] | empty[row]);
        let mut found = [[0; N]; 2];
        for direction in DIRECTIONS {
            // By the stretch's first square: whether it is open, and its number of stones in binary.
            let mut is_open = [Self::ROW; N];
            let [mut ones, mut twos, mut fours] = [[0; N]; 3];
            for step in 0..5 {
                let open = Self::shifted(&open, direction, step);
                let stones = Self::shifted(stones, direction, step);
                for row in 0..N {
                    is_open[row] &= open[row];
                    fours[row] |= twos[row] & ones[row] & stones[row];
                    twos[row] ^= ones[row] & stones[row];
                    ones[row] ^= stones[row];
                }
            }
            let starts = [
                array::from_fn(|row| is_open[row] & fours[row]),
                array::from_fn(|row| is_open[row] & twos[row] & ones[row]),
            ];
            for (found, starts) in found.iter_mut().zip(&starts) {
                for covered in (0..5).map(|step| Self::shifted(starts, direction, -step)) {
                    for row in 0..N {
                        found[row] |= covered[row] & empty[row];
                    }
                }
            }
        }
        found
    }

    fn empty(&self) -> Rows<N> {
        array::from_fn(|row| Self::ROW & !(self.own[row] | self.other[row]))
    }

    fn squares(set: Rows<N>) -> impl Iterator<Item = usize> {
        (0..N).flat_map(move |row| bits::of_word(set[row].into()).map(move |col| row * N + col))
    }

    fn has(set: &Rows<N>, row: usize, col: usize) -> bool {
        row < N && col < N && set[row] >> col & 1 == 1
    }
}

impl<const N: usize> Game for Gomoku<N> {
    const NAME: &'static str = match N {
        15 => "gomoku",
        9 => "gomoku9",
        _ => panic!("this size has no name"),
    };
    const FAMILY: &'static str = "gomoku";
    const GEOMETRY: Geometry = Geometry::placement(N, N, 6);
    const MAX_MOVES: usize = N * N;
    const SYMMETRIES: &'static [Symmetry] = &Symmetry::ALL;
    const NOTATION: &'static dyn Notation = &GomokuNotation;

    fn start() -> Self {
        Self { own: [0; N], other: [0; N], to_move: Player::First, outcome: None }
    }

    fn to_move(&self) -> Player {
        self.to_move
    }

    fn outcome(&self) -> Option<Outcome> {
        self.outcome
    }

    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        Self::squares(if self.outcome.is_some() { [0; N] } else { self.empty() })
            .map(|square| Action(square as u16))
    }

    fn play(&mut self, action: Action) {
        let row = action.index() / N;
        let col = action.index() % N;
        self.own[row] |= 1 << col;
        let run = |down: isize, right: isize| {
            let holds = |&step: &isize| {
                Self::has(
                    &self.own,
                    row.wrapping_add_signed(down * step),
                    col.wrapping_add_signed(right * step),
                )
            };
            (1..5).take_while(holds).count()
        };
        let has_won = DIRECTIONS.iter().any(|&(down, right)| run(down, right) + run(-down, -right) >= 4);
        let outcome = if has_won {
            Some(Outcome::Win(self.to_move))
        } else {
            (self.empty() == [0; N]).then_some(Outcome::Draw)
        };
        *self = Self { own: self.other, other: self.own, to_move: self.to_move.opponent(), outcome };
    }

    fn write_planes(&self, planes: &mut [u64]) {
        let sets = [[self.own, self.other], self.threats(&self.own), self.threats(&self.other)];
        for (plane, &set) in planes.chunks_mut(Self::GEOMETRY.plane_words()).zip(sets.as_flattened()) {
            // Internal iteration compiles the nested iterators to plain loops.
            Self::squares(set).for_each(|square| bits::set(plane, square));
        }
    }

    fn owner(&self, square: usize) -> Option<Player> {
        let has = |set| Self::has(set, square / N, square % N);
        has(&self.own).then_some(self.to_move).or(has(&self.other).then_some(self.to_move.opponent()))
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        let [own, other] = [self.own, self.other].map(|set| {
            let mut moved = [0; N];
            let squares = Self::squares(set).map(|square| symmetry.square(square, Self::GEOMETRY));
            for square in squares {
                moved[square / N] |= 1 << (square % N);
            }
            moved
        });
        Self { own, other, ..*self }
    }
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::IteratorRandom};

    use super::*;

    #[test]
    fn the_planes_mark_the_moves_that_win_and_those_that_make_a_new_winning_square() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut marked = [0, 0];
        let wins = |game: &Gomoku9, action| {
            let mut next = *game;
            next.play(action);
            matches!(next.outcome, Some(Outcome::Win(_)))
        };
        for _ in 0..10 {
            let mut game = Gomoku9::start();
            while let Some(next) = game.legal_actions().choose(&mut rng) {
                let [fives, fours] =
                    game.threats(&game.own).map(|set| Gomoku9::squares(set).collect::<Vec<_>>());
                assert!(
                    game.legal_actions()
                        .filter(|&action| wins(&game, action))
                        .map(Action::index)
                        .eq(fives.iter().copied())
                );
                let threatens = |action: &Action| {
                    let mut again = game;
                    again.own[action.index() / 9] |= 1 << (action.index() % 9);
                    again.legal_actions().any(|action| wins(&again, action))
                };
                assert!(
                    !fives.is_empty()
                        || game
                            .legal_actions()
                            .filter(threatens)
                            .map(Action::index)
                            .eq(fours.iter().copied())
                );
                marked = [marked[0] + fives.len(), marked[1] + fours.len()];
                game.play(next);
            }
        }
        assert!(marked.iter().all(|&count| count > 0));
    }
}
