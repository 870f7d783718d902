//! Three-player Reversi's bitboards against the same rules on a plain array.

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use spar_games::{Reversi3, Turn};

use crate::rules;

const DIRECTIONS: [(i32, i32); 8] = [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)];

struct Board([Option<usize>; 64]);

/// The squares in a direction, up to the edge.
fn ray(square: usize, (down, right): (i32, i32)) -> impl Iterator<Item = usize> {
    let steps = (1..).map(move |step| (square as i32 / 8 + step * down, square as i32 % 8 + step * right));
    let on_board = steps.take_while(|(row, col)| (0..8).contains(row) && (0..8).contains(col));
    on_board.map(|(row, col)| (8 * row + col) as usize)
}

impl Board {
    fn enclosed(&self, square: usize, seat: usize) -> Vec<usize> {
        let mut enclosed = Vec::new();
        for direction in DIRECTIONS {
            let is_others = |&square: &usize| self.0[square].is_some_and(|owner| owner != seat);
            let run: Vec<usize> = ray(square, direction).take_while(is_others).collect();
            if ray(square, direction).nth(run.len()).is_some_and(|end| self.0[end] == Some(seat)) {
                enclosed.extend(run);
            }
        }
        enclosed
    }

    fn empty_squares(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..64).filter(|&square| self.0[square].is_none() && is_wanted(square)).collect()
    }

    fn has_neighbour(&self, square: usize) -> bool {
        DIRECTIONS
            .iter()
            .filter_map(|&direction| ray(square, direction).next())
            .any(|next| self.0[next].is_some())
    }

    fn returns(&self) -> [f32; 3] {
        let counts = [0, 1, 2].map(|seat| self.0.iter().filter(|&&owner| owner == Some(seat)).count());
        let most = counts.into_iter().max().unwrap();
        let leaders = counts.iter().filter(|&&count| count == most).count();
        counts.map(|count| if count == most { [1.0, 0.25, 0.0][leaders - 1] } else { -0.5 })
    }
}

#[test]
fn moves_flips_and_returns_match_a_plain_array() {
    let rules = rules::<Reversi3>("");
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut moves_without_flips = 0;
    let mut shared_wins = 0;
    for _ in 0..100 {
        let mut position = rules.start();
        let mut board = Board(std::array::from_fn(|square| position.owner_seat(square)));
        for seat in (0..3).cycle().take(58) {
            assert_eq!(position.turn(), Turn::Seat(seat));
            let mut expected = board.empty_squares(|square| !board.enclosed(square, seat).is_empty());
            if expected.is_empty() {
                expected = board.empty_squares(|square| board.has_neighbour(square));
                moves_without_flips += 1;
            }
            assert_eq!(position.legal_actions().map(|action| action.index()).collect::<Vec<_>>(), expected);
            let placed = position.play_random(&mut rng).unwrap().index();
            for square in board.enclosed(placed, seat).into_iter().chain([placed]) {
                board.0[square] = Some(seat);
            }
            assert_eq!(std::array::from_fn(|square| position.owner_seat(square)), board.0);
        }
        assert_eq!(position.turn(), Turn::Over);
        assert_eq!(*position.returns(), board.returns());
        shared_wins += usize::from(position.returns().contains(&0.25));
    }
    assert!(moves_without_flips > 0 && shared_wins > 0);
}
