//! Forsyth-Edwards Notation, as programs write it. cozy-chess does the parsing.

use cozy_chess::{Board, Color, FenParseError, File, Piece, Rank, Square, get_king_moves};

/// Reads a FEN, whose two counters may be left out. Its ranks may also be joined by `_`, where a slash cannot stand.
pub(super) fn parse(text: &str) -> Result<Board, String> {
    let fields: Vec<&str> = text.split_whitespace().take(7).collect();
    let (placement, side, castling, en_passant, counters) = match fields[..] {
        [placement, side, castling, en_passant, ref counters @ ..] if counters.len() <= 2 => {
            (placement.replace('_', "/"), side, castling, en_passant, counters)
        }
        _ => return Err("a FEN has the pieces, the side to move, castling, en passant and up to two numbers".into()),
    };
    if placement.contains('[') || placement.split('/').count() != 8 || !placement.split('/').all(has_eight_files) {
        return Err("the pieces do not fill eight ranks of eight squares".into());
    }
    let counter = |index: usize, default: u32| match counters.get(index) {
        Some(digits) => digits.parse().map_err(|_| format!("{digits:?} is not a number of moves")),
        None => Ok(default),
    };
    // The rules end the game at 100, and some programs number the first move 0.
    let halfmove_clock = counter(0, 0)?.min(100);
    let move_number = counter(1, 1)?.clamp(1, u16::MAX.into());
    let read = |castling: &str, en_passant: &str| {
        Board::from_fen(&format!("{placement} {side} {castling} {en_passant} {halfmove_clock} {move_number}"), false)
    };
    let bare = read("-", "-").map_err(describe)?;
    // cozy-chess does not look for this, and would let one king take the other.
    if get_king_moves(bare.king(Color::White)).has(bare.king(Color::Black)) {
        return Err("the kings stand next to each other".into());
    }
    let castling = possible_castling(&bare, castling)?;
    if en_passant != "-" && en_passant.parse::<Square>().is_err() {
        return Err(format!("{en_passant:?} is not a square for en passant"));
    }
    // Editors leave a stale square in this field.
    read(&castling, en_passant).or_else(|_| read(&castling, "-")).map_err(describe)
}

fn has_eight_files(rank: &str) -> bool {
    rank.chars().map(|c| c.to_digit(10).unwrap_or(1) as usize).sum::<usize>() == File::NUM
}

/// Leaves out the rights whose king or rook is not at home, which editors keep by mistake.
fn possible_castling(board: &Board, field: &str) -> Result<String, String> {
    if !field.chars().all(|c| "KQkq-".contains(c)) {
        return Err(format!("the castling rights {field:?} are not of standard chess"));
    }
    let rights =
        [('K', Color::White, File::H), ('Q', Color::White, File::A), ('k', Color::Black, File::H), ('q', Color::Black, File::A)];
    let is_possible = |&(letter, side, file): &(char, Color, File)| {
        let home = |file| Square::new(file, Rank::First.relative_to(side));
        field.contains(letter) && board.king(side) == home(File::E) && board.colored_pieces(side, Piece::Rook).has(home(file))
    };
    let possible: String = rights.into_iter().filter(is_possible).map(|(letter, ..)| letter).collect();
    Ok(if possible.is_empty() { "-".into() } else { possible })
}

fn describe(error: FenParseError) -> String {
    match error {
        FenParseError::InvalidSideToMove => "the side to move must be w or b".into(),
        _ => "the pieces cannot stand so: check the kings, the pawns, and who is in check".into(),
    }
}
