//! What the network sees of a chess position. It is told what the rules say, such as which squares are attacked, and
//! nothing of what a piece is worth.

use cozy_chess::{
    BitBoard, Board, Color, Piece, Rank, Square, get_bishop_moves, get_king_moves, get_knight_moves,
    get_pawn_attacks, get_rook_moves,
};

use super::Chess;
use crate::Observation;

pub(super) const PLANES: usize = 36;
pub(super) const FLAGS: usize = 2;
pub(super) const SCALARS: usize = 11;

/// The squares that one side attacks or defends.
struct Attacks {
    by_piece: [BitBoard; Piece::NUM],
    any: BitBoard,
    twice: BitBoard,
}

#[inline]
fn attacks_from(piece: Piece, square: Square, side: Color, occupied: BitBoard) -> BitBoard {
    match piece {
        Piece::Pawn => get_pawn_attacks(square, side),
        Piece::Knight => get_knight_moves(square),
        Piece::Bishop => get_bishop_moves(square, occupied),
        Piece::Rook => get_rook_moves(square, occupied),
        Piece::Queen => get_bishop_moves(square, occupied) | get_rook_moves(square, occupied),
        Piece::King => get_king_moves(square),
    }
}

impl Attacks {
    #[inline]
    fn of(board: &Board, side: Color) -> Self {
        let mut all = Self { by_piece: [BitBoard::EMPTY; Piece::NUM], any: BitBoard::EMPTY, twice: BitBoard::EMPTY };
        for piece in Piece::ALL {
            for square in board.colored_pieces(side, piece) {
                let attacked = attacks_from(piece, square, side, board.occupied());
                all.by_piece[piece as usize] |= attacked;
                all.twice |= all.any & attacked;
                all.any |= attacked;
            }
        }
        all
    }
}

/// The rooks that may still castle, and the square on which a pawn may be taken in passing.
fn special_squares(game: &Chess) -> BitBoard {
    let board = &game.board;
    let rooks = Color::ALL.into_iter().flat_map(|side| {
        let rights = board.castle_rights(side);
        [rights.short, rights.long].into_iter().flatten().map(move |file| Square::new(file, Rank::First.relative_to(side)))
    });
    rooks.chain(game.en_passant_square()).collect()
}

impl Chess {
    pub(super) fn write_inputs(&self, observation: &mut Observation<'_>) {
        let board = &self.board;
        let mover = board.side_to_move();
        let occupied = board.occupied();
        let mut plane = 0;
        let mut write = |squares: BitBoard| {
            let from_the_top = if mover == Color::White { squares.flip_ranks() } else { squares };
            observation.set_plane(plane, &[from_the_top.0]);
            plane += 1;
        };

        let [own, other] = [mover, !mover].map(|side| Attacks::of(board, side));
        for (side, attacks) in [(mover, &own), (!mover, &other)] {
            for piece in Piece::ALL {
                write(board.colored_pieces(side, piece));
                write(attacks.by_piece[piece as usize]);
            }
            write(attacks.twice);
            // The lines along which that side's king could be checked.
            write(get_bishop_moves(board.king(side), occupied));
            write(get_rook_moves(board.king(side), occupied));
        }
        write(get_knight_moves(board.king(!mover)));

        let attacked = board.colors(mover) & other.any;
        let hanging = attacked - own.any;
        write(hanging | (board.colors(!mover) & (own.any - other.any)));
        // An action lies where its piece arrives, so these tell it that the piece leaves an attack.
        for pieces in [attacked - board.pieces(Piece::Pawn), hanging] {
            let mut destinations = BitBoard::EMPTY;
            board.generate_moves_for(pieces, |moves| {
                destinations |= moves.to;
                false
            });
            write(destinations);
        }
        write(board.pinned() | board.checkers());
        write(special_squares(self));

        for (flag, is_set) in [!board.checkers().is_empty(), self.repetitions > 0].into_iter().enumerate() {
            if is_set {
                observation.set_flag(flag);
            }
        }
        for (index, piece) in Piece::ALL.into_iter().filter(|&piece| piece != Piece::King).enumerate() {
            let [own, other] = [mover, !mover].map(|side| board.colored_pieces(side, piece).len() as f32);
            observation.set_scalar(2 * index, (own - other) / 2.0);
            observation.set_scalar(2 * index + 1, (own + other) / if piece == Piece::Pawn { 16.0 } else { 4.0 });
        }
        observation.set_scalar(SCALARS - 1, f32::from(board.halfmove_clock()) / 100.0);
    }
}
