//! The evaluation of the `greedy` and `alphabeta` baselines: material once the captures are over, and advanced pawns and
//! central pieces. Learning never sees it.

use cozy_chess::{BitBoard, Board, Color, Move, Piece};
use smallvec::SmallVec;

/// In centipawns, in the order of [`Piece::ALL`].
const PIECE_VALUES: [i32; Piece::NUM] = [100, 300, 320, 500, 900, 0];
/// The most captures in a row that are followed.
const QUIESCENCE_DEPTH: u32 = 4;
/// The sixteen squares from c3 to f6.
const CENTRE: BitBoard = BitBoard(0x0000_3c3c_3c3c_0000);

/// In centipawns, for the player to move.
pub(super) fn evaluate(board: &Board) -> i32 {
    quiescence(board, -i32::MAX, i32::MAX, QUIESCENCE_DEPTH)
}

fn worth(board: &Board, side: Color) -> i32 {
    let count = |piece| board.colored_pieces(side, piece).len() as i32;
    let material: i32 = Piece::ALL.into_iter().map(|piece| PIECE_VALUES[piece as usize] * count(piece)).sum();
    let pawns = board.colored_pieces(side, Piece::Pawn);
    let advance: i32 = pawns.into_iter().map(|pawn| pawn.rank().relative_to(side) as i32).sum();
    material + 4 * advance + 10 * (board.colors(side) & CENTRE).len() as i32
}

/// Alpha-beta over captures only, in which the mover may also stand pat.
fn quiescence(board: &Board, mut alpha: i32, beta: i32, depth: u32) -> i32 {
    let mover = board.side_to_move();
    alpha = alpha.max(worth(board, mover) - worth(board, !mover));
    if depth == 0 || alpha >= beta {
        return alpha;
    }
    let mut captures = SmallVec::<[Move; 16]>::new();
    board.generate_moves(|mut moves| {
        moves.to &= board.colors(!mover);
        captures.extend(moves);
        false
    });
    // The most valuable victim first, by the least valuable attacker.
    captures.sort_by_key(|capture| (std::cmp::Reverse(board.piece_on(capture.to)), board.piece_on(capture.from)));
    for capture in captures {
        let mut next = board.clone();
        next.play_unchecked(capture);
        alpha = alpha.max(-quiescence(&next, -beta, -alpha, depth - 1));
        if alpha >= beta {
            break;
        }
    }
    alpha
}
