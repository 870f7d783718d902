//! What can be wrong with a file, with one of its entries, or with a game to be written.

use std::fmt;

use thiserror::Error;

use super::{Format, MAX_ENTRIES, MAX_FILE_BYTES};

/// Why nothing in a file can be used.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum FileError {
    /// It is over [`MAX_FILE_BYTES`].
    #[error("the file is larger than {} MiB; split it", MAX_FILE_BYTES >> 20)]
    TooLarge,
    /// It is over [`MAX_ENTRIES`].
    #[error("the file has more than {MAX_ENTRIES} entries; split it")]
    TooManyEntries,
    /// It has only blank lines and comments.
    #[error("the file holds no games or positions")]
    Empty,
    /// It is binary, and not WTHOR.
    #[error("the file is neither text nor a WTHOR game file; if it is compressed, unpack it first")]
    NotText,
    /// It is in a known format that is not read.
    #[error("the file is {format}, which spar does not read; {advice}")]
    Unsupported { format: &'static str, advice: &'static str },
    /// It is a table in which no column clearly holds the games.
    #[error("the file is CSV, but no column clearly holds the moves; call that column \"moves\"")]
    NoMoveColumn,
    /// It is a table in which two columns could hold the games.
    #[error("the columns \"{0}\" and \"{1}\" could both hold the moves; delete one of them")]
    TwoMoveColumns(String, String),
    /// It is a table whose column of moves may only count them.
    #[error(
        "the column \"{0}\" may hold numbers of moves and not games; if they are games, call it \"transcript\""
    )]
    MovesOrCounts(String),
    /// It is a table of moves and not of games.
    #[error(
        "the file is CSV with one move a row, which spar does not read; put each game's moves in one row"
    )]
    OneMoveARow,
    /// Positions were wanted.
    #[error("the file is {0}, which holds games; give positions, one a line")]
    NotPositions(Format),
    /// It is a .JOU or .TRN file.
    #[error("this is a WTHOR file of names; the games are in the .wtb files")]
    WthorNames,
    /// It is a WTHOR solitaire file.
    #[error("this is a WTHOR file of puzzles; the games are in the .wtb files")]
    WthorPuzzles,
    /// It is for another game or board size.
    #[error("the file is for {found}, but the game is {wanted}")]
    OtherGame { found: &'static str, wanted: &'static str },
    /// The game has no format for solved positions.
    #[error("{0} has no format for solved positions; only the Reversi games and connect4 have one")]
    NoProblemFormat(&'static str),
    /// No line is a position. This is the first that is not.
    #[error("the file holds no readable position; {0}")]
    NoProblems(BadEntry),
}

/// A game or position that was left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadEntry {
    /// Its number in the file, from 1, counting good and bad entries alike.
    pub entry: usize,
    /// Its line, from 1, in a text file.
    pub line: Option<usize>,
    /// What is wrong with it.
    pub cause: Cause,
}

impl fmt::Display for BadEntry {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "entry {} (line {line}): {}", self.entry, self.cause),
            None => write!(formatter, "entry {}: {}", self.entry, self.cause),
        }
    }
}

impl std::error::Error for BadEntry {}

/// What is wrong with an entry. Moves are numbered from 1 without passes, and `text` is a short, printable
/// piece of the input.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Cause {
    /// A move is against the rules, or is no move at all.
    #[error("move {number}, \"{text}\", is not a legal move")]
    IllegalMove { number: usize, text: String },
    /// The record goes on after the end of the game.
    #[error("\"{text}\" comes after the game ended at move {moves}")]
    AfterEnd { moves: usize, text: String },
    /// A side that could move passes.
    #[error("the pass before move {number} is not forced")]
    UnforcedPass { number: usize },
    /// A move is marked with the colour that is not on turn.
    #[error("move {number} is given to the side that is not on turn")]
    WrongSide { number: usize },
    /// The board has another number of squares a side.
    #[error("the board is {found}x{found}, but the game is played on {wanted}x{wanted}")]
    BoardSize { found: usize, wanted: usize },
    /// The fewest discs win.
    #[error("this is anti-Reversi, in which the fewest discs win")]
    Anti,
    /// The entry names another game.
    #[error("this is a game of \"{text}\", not of {wanted}")]
    OtherGame { text: String, wanted: &'static str },
    /// The text does not follow the format.
    #[error("expected {expected}, found \"{text}\"")]
    Syntax { expected: &'static str, text: String },
    /// Moves are digits, and some of these may be a score, a rating or a count.
    #[error(
        "\"{0}\" may be all moves, or moves and a number; run the moves together, and put a number after a #"
    )]
    MovesOrNumber(String),
    /// A board is followed by the scores of its moves.
    #[error("this is a solved position, not a game; spar solve and spar exam read those")]
    SolvedPosition,
    /// A tag that decides how the moves are read is given twice.
    #[error("it has two different {0} tags; delete one")]
    ConflictingTags(&'static str),
    /// A row is longer than its table's header.
    #[error("the row has more cells than the header; put quotes around a cell that holds the delimiter")]
    ExtraCells,
    /// The entry stops too soon.
    #[error("it is cut short: {0} is missing")]
    CutShort(&'static str),
}

impl Cause {
    pub(super) fn syntax(expected: &'static str, found: &str) -> Self {
        Self::Syntax { expected, text: snippet(found) }
    }
}

/// Why a game cannot be written.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum WriteError {
    /// The format is only read.
    #[error("{0} files are only read; write a transcript, GGF or PGN")]
    ReadOnly(Format),
    /// The format cannot hold this game.
    #[error("{format} cannot hold {game}; write a transcript or PGN")]
    OtherGame { format: Format, game: &'static str },
    /// The game has no notation for boards.
    #[error("a game of {0} can only be written from its standard start")]
    Start(&'static str),
    /// The transcript would be a blank line, which reads as no game.
    #[error("a game with no moves has no transcript; write PGN")]
    NoMoves,
    /// The move with this number, from 1, is against the rules.
    #[error("move {0} is not a legal move")]
    IllegalMove(usize),
}

/// The start of some input, safe to print on a terminal.
pub(super) fn snippet(text: &str) -> String {
    let mut chars = text.trim().chars();
    let printable = |c: char| if c.is_ascii_graphic() || c == ' ' || c.is_alphanumeric() { c } else { '?' };
    let start: String = chars.by_ref().take(24).map(printable).collect();
    if chars.next().is_some() { start + "..." } else { start }
}
