//! Connect Four: null-window alpha-beta over the moves that do not lose at once, most threats first.

use spar_encoding::bits;

use super::ConnectFour;
use crate::{
    Action, Game, Goal, Patience, Position, Solution, Solver,
    solve::{Entry, TranspositionTable, mtdf},
};

pub(super) struct ConnectFourSolver(TranspositionTable);

/// The pieces of the player to move, and the opponent's.
type Pieces = [u64; 2];

fn empties([own, other]: Pieces) -> i32 {
    42 - (own | other).count_ones() as i32
}

/// The score of whoever wins with the next move, when this many squares are empty.
fn winning_now(empties: i32) -> i32 {
    (empties + 1) / 2
}

impl ConnectFourSolver {
    pub fn new() -> Self {
        Self(TranspositionTable::new())
    }

    /// Whether the score is at least `beta`, as a fail-soft bound with its move. Nobody has won, the board is not
    /// full, and the player to move cannot win at once. At the root, a bound must come with its move.
    fn test(
        &mut self,
        pieces: Pieces,
        beta: i32,
        is_root: bool,
        patience: &mut Patience<'_>,
    ) -> Option<(i32, usize)> {
        patience.visit()?;
        let [own, other] = pieces;
        let left = empties(pieces);
        let landing = ConnectFour::landing(own | other);
        let dangers = ConnectFour::threats(other, own);
        let forced = landing & dangers;
        let candidates = if forced == 0 { landing } else { forced };
        // Playing right below one of the opponent's winning squares hands it over.
        let moves = if forced & forced.wrapping_sub(1) == 0 { candidates & !(dangers << 7) } else { 0 };
        if moves == 0 {
            return Some((-winning_now(left - 1), candidates.trailing_zeros() as usize));
        }
        let mut best = (i32::MIN, moves.trailing_zeros() as usize);
        if left <= 2 {
            return Some((0, best.1));
        }
        let known = self.0.get(pieces);
        let lower = i32::from(known.lower).max(-winning_now(left - 3));
        let upper = i32::from(known.upper).min(winning_now(left - 2));
        if !is_root && (lower >= beta || upper < beta) {
            return Some((if lower >= beta { lower } else { upper }, best.1));
        }

        let mut order = [(0, 0); 7];
        let mut count = 0;
        for square in bits::of_word(moves) {
            let threats = ConnectFour::threats(own | 1 << square, other).count_ones() as i32;
            let cost = if square == usize::from(known.best) {
                -1000
            } else {
                (square as i32 % 7 - 3).abs() - 4 * threats
            };
            order[count] = (cost, square);
            count += 1;
        }
        order[..count].sort_unstable();
        for &(_, square) in &order[..count] {
            let score = -self.test([other, own | 1 << square], 1 - beta, false, patience)?.0;
            best = if score > best.0 { (score, square) } else { best };
            if score >= beta {
                break;
            }
        }
        let first_next_time = if best.0 >= beta { best.1 as u8 } else { known.best };
        self.0.put(Entry { best: first_next_time, depth: left as u8, ..known }, (beta - 1, beta), best.0);
        Some(best)
    }

    fn pieces(position: &Position) -> Pieces {
        let game = position.downcast::<ConnectFour>().expect("a solver is given positions of its own game");
        [game.pieces(game.to_move()), game.pieces(game.to_move().opponent())]
    }
}

impl Solver for ConnectFourSolver {
    fn solve(&mut self, position: &Position, goal: Goal, patience: &mut Patience<'_>) -> Option<Solution> {
        let pieces @ [own, other] = Self::pieces(position);
        let worth = |empties| if goal == Goal::Result { 1 } else { winning_now(empties) };
        if let Some(outcome) = position.outcome() {
            let score = outcome.value_for(position.to_move()) as i32 * worth(empties(pieces) + 1);
            return Some(Solution { action: None, score });
        }
        if let Some(square) =
            bits::of_word(ConnectFour::landing(own | other) & ConnectFour::threats(own, other)).next()
        {
            return Some(Solution { action: Some(Action(square as u16)), score: worth(empties(pieces)) });
        }
        self.0.grow_for(self.expected_nodes(position));
        mtdf(goal, 21, |beta| {
            self.test(pieces, beta, true, patience).map(|(score, square)| (score, Action(square as u16)))
        })
    }

    fn expected_nodes(&self, position: &Position) -> f64 {
        1.62_f64.powi(empties(Self::pieces(position)))
    }
}
