//! The names of the formats of game files.

use std::fmt;

/// A format of game files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One game a line, as the names of its moves.
    Transcript,
    /// The Generic Game Format of GGS and NBoard, for the Reversi games.
    Ggf,
    /// Tag lines, then numbered moves.
    Pgn,
    /// The binary base of the Fédération Française d'Othello, for 8x8 Reversi. It is only read.
    Wthor,
    /// A table with a header, and one game a row.
    Csv,
    /// The moves of one Gomoku game, as Piskvork and Gomocup save them. It is only read.
    Psq,
    /// The Smart Game Format, for Go, Reversi and Gomoku.
    Sgf,
    /// Chess positions, one a line: EPD, or FEN.
    Epd,
    /// A format that a game brings through [`Notation::formats`](super::Notation::formats), by its name.
    Other(&'static str),
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Transcript => "transcript",
            Self::Ggf => "GGF",
            Self::Pgn => "PGN",
            Self::Wthor => "WTHOR",
            Self::Csv => "CSV",
            Self::Psq => "PSQ",
            Self::Sgf => "SGF",
            Self::Epd => "EPD",
            Self::Other(name) => name,
        })
    }
}
