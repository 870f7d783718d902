//! Reads ladders: whether a chain can be captured by putting it in atari at every move.

use super::{
    board::{Board, Liberties},
    points::Points,
};

/// The most moves that are read for one chain, for each line of the board. Beyond that, it counts as escaping.
const MOVES_PER_LINE: usize = 16;

pub(super) struct Ladders<const N: usize, const W: usize> {
    /// The chains of either colour that a ladder captures: those in atari although their owner moves first, and those with
    /// two liberties if the attacker does.
    pub captured: Points<N, W>,
    /// The own moves that start such a ladder.
    pub attacks: Points<N, W>,
}

impl<const N: usize, const W: usize> Ladders<N, W> {
    /// Reads every chain that is short of liberties, except those in `settled`.
    pub fn read(board: Board<N, W>, liberties: Liberties<N, W>, settled: Points<N, W>) -> Self {
        let mut ladders = Self { captured: Points::NONE, attacks: Points::NONE };
        for (defender, is_own) in [(board, true), (board.swapped(), false)] {
            for chain in ((defender.own & (liberties.one | liberties.two)) - settled).components() {
                let mut reader = Reader { moves_left: MOVES_PER_LINE * N };
                let capturing_moves = if chain.meets(liberties.two) {
                    reader.attacks(defender.swapped(), chain, Points::NONE)
                } else {
                    reader.escapes(defender, chain, Points::NONE).map(|escapes| match escapes {
                        true => Points::NONE,
                        false => defender.liberties_of(chain),
                    })
                };
                let Some(moves) = capturing_moves.filter(|moves| !moves.is_empty()) else { continue };
                ladders.captured |= chain;
                if !is_own && chain.meets(liberties.two) {
                    ladders.attacks |= moves;
                }
            }
        }
        ladders
    }
}

/// Its methods give None once it has run out of moves. They try every move even when one has succeeded, so that neither
/// the result nor the count depends on the order of the points, which a symmetry changes.
struct Reader {
    moves_left: usize,
}

/// A move that has been tried.
struct Tried<const N: usize, const W: usize> {
    /// From the side of the player who is then to move.
    board: Board<N, W>,
    /// The point on which that player may not recapture at once.
    ko: Points<N, W>,
}

impl Reader {
    fn play<const N: usize, const W: usize>(&mut self, board: Board<N, W>, point: usize) -> Option<Tried<N, W>> {
        self.moves_left = self.moves_left.checked_sub(1)?;
        let after = board.after(point);
        let captured = board.other - after.other;
        let is_ko = !captured.is_empty() && Points::of(point).neighbours().is_within(board.other) && captured.len() == 1;
        Some(Tried { board: after.swapped(), ko: if is_ko { captured } else { Points::NONE } })
    }

    /// The moves with which the player to move captures the other's `chain`, which has two liberties.
    fn attacks<const N: usize, const W: usize>(
        &mut self,
        board: Board<N, W>,
        chain: Points<N, W>,
        ko: Points<N, W>,
    ) -> Option<Points<N, W>> {
        let mut working = Points::NONE;
        let liberties = board.liberties_of(chain);
        for point in (liberties - ko).iter() {
            let stone = Points::of(point);
            // Extending to the other liberty would give the chain three.
            if ((liberties - stone).neighbours() & (board.empty() - stone)).len() >= 3 {
                continue;
            }
            let tried = self.play(board, point)?;
            let is_suicide = tried.board.liberties_of(stone.flood(tried.board.other)).is_empty();
            if !is_suicide && !self.escapes(tried.board, chain, tried.ko)? {
                working |= stone;
            }
        }
        Some(working)
    }

    /// Whether the player to move can save its `chain`, which is in atari, by extending or by capturing.
    fn escapes<const N: usize, const W: usize>(
        &mut self,
        board: Board<N, W>,
        chain: Points<N, W>,
        ko: Points<N, W>,
    ) -> Option<bool> {
        let mut moves = board.liberties_of(chain);
        for attacker in (chain.neighbours() & board.other).flood(board.other).components() {
            let liberties = board.liberties_of(attacker);
            if liberties.len() == 1 {
                moves |= liberties;
            }
        }
        let mut escapes = false;
        for point in (moves - ko).iter() {
            let tried = self.play(board, point)?;
            let grown = chain.flood(tried.board.other);
            escapes |= match tried.board.liberties_of(grown).len() {
                0 | 1 => false,
                2 => self.attacks(tried.board, grown, tried.ko)?.is_empty(),
                _ => true,
            };
        }
        Some(escapes)
    }
}
