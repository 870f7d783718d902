//! Chess moves as actions, numbered as the mover sees the board, with its own pieces starting on the bottom rows.
//!
//! An action belongs to the square on which the piece arrives, since what happens there decides most of a move's worth.
//! Its plane says which kind of piece arrives, and from which direction. That is enough, because only the nearest piece in
//! a direction can arrive. A pawn that reaches the last rank becomes a queen, and other promotions belong to no square.

use cozy_chess::{Board, Color, File, Move, Piece, Square};

/// A step as (files to the right, ranks up).
type Step = (i8, i8);

const PAWN_STEPS: &[Step] = &[(-1, 1), (0, 1), (1, 1)];
const KNIGHT_STEPS: &[Step] = &[(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)];
const BISHOP_STEPS: &[Step] = &[(1, 1), (1, -1), (-1, -1), (-1, 1)];
const ROOK_STEPS: &[Step] = &[(0, 1), (1, 0), (0, -1), (-1, 0)];
const ROYAL_STEPS: &[Step] = &[(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)];
/// In the order of [`Piece::ALL`].
const STEPS: [&[Step]; Piece::NUM] = [PAWN_STEPS, KNIGHT_STEPS, BISHOP_STEPS, ROOK_STEPS, ROYAL_STEPS, ROYAL_STEPS];
const UNDERPROMOTIONS: [Piece; 3] = [Piece::Knight, Piece::Bishop, Piece::Rook];

pub(super) const PLANES: usize = 35;
/// One for each underpromotion, direction and file.
pub(super) const EXTRAS: usize = UNDERPROMOTIONS.len() * PAWN_STEPS.len() * File::NUM;
/// No position that can arise has more than 218 legal moves. One that is set up may have a few more.
pub(super) const MAX_LEGAL: usize = 288;

/// Each plane's piece and step.
const BY_PLANE: [(Piece, Step); PLANES] = {
    let mut table = [(Piece::Pawn, (0, 0)); PLANES];
    let mut plane = 0;
    let mut piece = 0;
    while piece < Piece::NUM {
        let mut step = 0;
        while step < STEPS[piece].len() {
            table[plane] = (Piece::ALL[piece], STEPS[piece][step]);
            plane += 1;
            step += 1;
        }
        piece += 1;
    }
    table
};

/// The inverse, as `[piece][files + 2][ranks + 2]`.
const PLANE_OF: [[[u8; 5]; 5]; Piece::NUM] = {
    let mut table = [[[0; 5]; 5]; Piece::NUM];
    let mut plane = 0;
    while plane < PLANES {
        let (piece, (files, ranks)) = BY_PLANE[plane];
        table[piece as usize][(files + 2) as usize][(ranks + 2) as usize] = plane as u8;
        plane += 1;
    }
    table
};

/// A square's number in spar's order, from the top left, as one side sees the board.
#[inline]
pub(super) fn square_number(square: Square, side: Color) -> usize {
    square.relative_to(side).flip_rank() as usize
}

pub(super) fn square_at(number: usize, side: Color) -> Square {
    Square::index(number).flip_rank().relative_to(side)
}

/// Where the moving piece ends up. cozy-chess writes castling as the king taking its own rook.
#[inline]
pub(super) fn destination(board: &Board, chess_move: Move) -> Square {
    let Move { from, to, .. } = chess_move;
    if !board.colors(board.side_to_move()).has(to) {
        return to;
    }
    Square::new(if to.file() > from.file() { File::G } else { File::C }, to.rank())
}

/// The action of a legal move of this piece.
#[inline]
pub(super) fn encode(board: &Board, piece: Piece, chess_move: Move) -> usize {
    let side = board.side_to_move();
    let arrival = destination(board, chess_move);
    let from = chess_move.from.relative_to(side);
    let to = arrival.relative_to(side);
    let files = to.file() as i8 - from.file() as i8;
    let ranks = to.rank() as i8 - from.rank() as i8;
    let (files, ranks) = if piece == Piece::Knight { (files, ranks) } else { (files.signum(), ranks.signum()) };
    let plane = usize::from(PLANE_OF[piece as usize][(files + 2) as usize][(ranks + 2) as usize]);
    match UNDERPROMOTIONS.iter().position(|&lesser| chess_move.promotion == Some(lesser)) {
        Some(lesser) => PLANES * Square::NUM + (lesser * PAWN_STEPS.len() + plane) * File::NUM + to.file() as usize,
        None => plane * Square::NUM + square_number(arrival, side),
    }
}

/// The move of a legal action.
#[inline]
pub(super) fn decode(board: &Board, action: usize) -> Move {
    let side = board.side_to_move();
    let (plane, number, promoted) = match action.checked_sub(PLANES * Square::NUM) {
        Some(extra) => {
            let kind = extra / File::NUM;
            (kind % PAWN_STEPS.len(), extra % File::NUM, UNDERPROMOTIONS[kind / PAWN_STEPS.len()])
        }
        None => (action / Square::NUM, action % Square::NUM, Piece::Queen),
    };
    let (piece, (files, ranks)) = BY_PLANE[plane];
    let ranks = if side == Color::White { ranks } else { -ranks };
    let arrival = square_at(number, side);
    let mut from = arrival.offset(-files, -ranks);
    while !board.occupied().has(from) {
        from = from.offset(-files, -ranks);
    }
    let is_castling = piece == Piece::King && (arrival.file() as usize).abs_diff(from.file() as usize) == 2;
    let to = if is_castling { Square::new(if files > 0 { File::H } else { File::A }, from.rank()) } else { arrival };
    let is_promotion = piece == Piece::Pawn && number < File::NUM;
    Move { from, to, promotion: is_promotion.then_some(promoted) }
}
