//! Moves as people and programs write them: standard algebraic notation (SAN), its long form, and UCI's coordinates.

use cozy_chess::{
    Board, Move,
    util::{parse_san_move, parse_uci_move},
};

use super::actions::destination;

/// The legal move that a word means.
pub(super) fn parse(board: &Board, word: &str) -> Option<Move> {
    let word = word.split('$').next()?.trim_end_matches(['+', '#', '!', '?']);
    let word = word.strip_suffix("e.p.").or(word.strip_suffix("ep")).unwrap_or(word);
    let plain: String = word.chars().filter(|c| !"-–—x:=".contains(*c)).filter_map(plain_letter).collect();
    let found = match &*plain {
        "OO" | "00" | "oo" => parse_san_move(board, "O-O").ok(),
        "OOO" | "000" | "ooo" => parse_san_move(board, "O-O-O").ok(),
        _ if !plain.is_ascii() || plain.len() > 6 => None,
        _ => parse_uci_move(board, &plain).ok().filter(|&found| board.is_legal(found)).or_else(|| {
            // cozy-chess would take `Kh1` for castling.
            parse_san_move(board, &with_capital_promotion(plain)).ok().filter(|&found| destination(board, found) == found.to)
        }),
    };
    found.filter(|&found| board.is_legal(found))
}

/// Turns a figurine into its letter, and drops a pawn's.
fn plain_letter(c: char) -> Option<char> {
    match c {
        '♔' | '♚' => Some('K'),
        '♕' | '♛' => Some('Q'),
        '♖' | '♜' => Some('R'),
        '♗' | '♝' => Some('B'),
        '♘' | '♞' => Some('N'),
        '♙' | '♟' | 'P' => None,
        _ => Some(c),
    }
}

/// A move ends in a digit, unless it is a promotion.
fn with_capital_promotion(mut plain: String) -> String {
    let last = plain.len().saturating_sub(1);
    plain[last..].make_ascii_uppercase();
    plain
}
