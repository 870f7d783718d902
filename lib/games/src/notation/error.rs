//! What can be wrong with a file, with one of its entries, or with a game to be written.

use std::fmt;

use thiserror::Error;

use super::{Format, MAX_ENTRIES, MAX_FILE_BYTES, text::snippet};

/// Why nothing in a file can be used.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[error("{}", self.describe("the file"))]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum FileError {
    /// It is over [`MAX_FILE_BYTES`].
    TooLarge,
    /// It is over [`MAX_ENTRIES`].
    TooManyEntries,
    /// It has only blank lines and comments.
    Empty,
    /// It is binary, in no known format.
    NotText,
    /// It is in a known format that is not read.
    Unsupported { format: &'static str, advice: &'static str },
    /// It is a table in which no column clearly holds the games.
    NoMoveColumn,
    /// It is a table in which two columns could hold the games.
    TwoMoveColumns(String, String),
    /// It is a table whose column of moves may only count them.
    MovesOrCounts(String),
    /// It is a table of moves and not of games.
    OneMoveARow,
    /// Positions were wanted.
    NotPositions(Format),
    /// It belongs to a format's set of files, but is not the one with the games.
    NotGames { found: &'static str, advice: &'static str },
    /// It is for another game or board size.
    OtherGame { found: &'static str, wanted: &'static str },
    /// The game has no format for solved positions.
    NoProblemFormat(&'static str),
    /// No line is a position. This is the first that is not.
    NoProblems(BadEntry),
}

impl FileError {
    /// The message, with `subject` for the input: "the file", or "the text" if it was pasted.
    pub fn describe(&self, subject: &str) -> String {
        match self {
            Self::TooLarge => format!("{subject} is larger than {} MiB; split it", MAX_FILE_BYTES >> 20),
            Self::TooManyEntries => format!("{subject} has more than {MAX_ENTRIES} entries; split it"),
            Self::Empty => format!("{subject} holds no games or positions"),
            Self::NotText => format!(
                "{subject} is neither text nor a known binary game file; if it is compressed, unpack it first"
            ),
            Self::Unsupported { format, advice } => {
                format!("{subject} is {format}, which spar does not read; {advice}")
            }
            Self::NoMoveColumn => {
                format!("{subject} is CSV, but no column clearly holds the moves; call that column \"moves\"")
            }
            Self::TwoMoveColumns(first, second) => format!(
                "the columns \"{first}\" and \"{second}\" could both hold the moves; delete one of them"
            ),
            Self::MovesOrCounts(column) => format!(
                "the column \"{column}\" may hold numbers of moves and not games; if they are games, call it \"transcript\""
            ),
            Self::OneMoveARow => format!(
                "{subject} is CSV with one move a row, which spar does not read; put each game's moves in one row"
            ),
            Self::NotPositions(format) => {
                format!("{subject} is {format}, which holds games; give positions, one a line")
            }
            Self::NotGames { found, advice } => format!("this is {found}; {advice}"),
            Self::OtherGame { found, wanted } => {
                format!("{subject} is for {found}, but the game is {wanted}")
            }
            Self::NoProblemFormat(game) => {
                format!("{game} has no format for solved positions; to measure a model of it, use spar match")
            }
            Self::NoProblems(first) => format!("{subject} holds no readable position; {first}"),
        }
    }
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

/// What is wrong with an entry. Moves are numbered from 1, with chance's but without forced passes, and `text` is a short, printable
/// piece of the input.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Cause {
    /// A move is against the rules, or is no move at all.
    #[error("move {number}, \"{text}\", is not a legal move")]
    IllegalMove { number: usize, text: String },
    /// It is chance's turn, and the word is none of its outcomes.
    #[error("move {number} is chance's, so it must be an outcome such as \"{example}\", not \"{text}\"")]
    NotAnOutcome { number: usize, text: String, example: String },
    /// The starting position cannot be read.
    #[error("\"{text}\" is not a position: {why}")]
    BadPosition { text: String, why: String },
    /// The record goes on after the end of the game.
    #[error("\"{text}\" comes after the game ended at move {moves}")]
    AfterEnd { moves: usize, text: String },
    /// A side that could move passes.
    #[error("the pass before move {number} is not forced")]
    UnforcedPass { number: usize },
    /// A move is marked with the colour that is not on turn.
    #[error("move {number} is given to the side that is not on turn")]
    WrongSide { number: usize },
    /// Stones are added or removed between moves.
    #[error("stones are set up after move {moves}; save the position there as a game of its own")]
    LateSetUp { moves: usize },
    /// The board has another number of squares a side.
    #[error("the board is {found}x{found}, but the game is played on {wanted}x{wanted}")]
    BoardSize { found: usize, wanted: usize },
    /// The entry is of a variant with other rules, which this describes.
    #[error("this is {0}")]
    OtherRules(&'static str),
    /// The entry names another game.
    #[error("this is a game of \"{text}\", not of {wanted}")]
    OtherGame { text: String, wanted: &'static str },
    /// The entry names this game, with options that differ like this.
    #[error("this game has other options: {differences}")]
    OtherOptions { game: String, differences: String },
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
    /// A syntax error that quotes the start of what was found.
    pub fn syntax(expected: &'static str, found: &str) -> Self {
        Self::Syntax { expected, text: snippet(found) }
    }
}

/// Why a game cannot be written.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum WriteError {
    /// The format is only read.
    #[error("{0} files are only read; write a transcript, PGN or CSV")]
    ReadOnly(Format),
    /// The format cannot hold this game.
    #[error("{format} cannot hold {game}; write a transcript, PGN or CSV")]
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
