//! Game files and solved positions, in the formats and dialects that `docs/files.md` describes.
//!
//! Every reader replays what it reads, so whatever it returns is legal.

mod board;
mod detect;
mod digit_groups;
mod error;
mod foreign;
mod game_table;
mod ggf;
mod limits;
mod line_layout;
mod pgn;
mod pgn_split;
mod problem_table;
mod problems;
mod psq;
mod replay;
mod table;
mod termination;
mod text;
mod transcript;
mod vertex;
mod words;
mod wthor;

use std::fmt;

pub use error::{BadEntry, Cause, FileError, WriteError};
pub use ggf::{ggf_turn, read_ggf_game};
pub use limits::{MAX_BAD_ENTRIES, MAX_ENTRIES, MAX_FILE_BYTES};
pub use problems::{Problem, ProblemFile, read_problems};
pub use termination::{Loss, Termination};
pub use text::decode_text;
pub use vertex::{gtp_column, gtp_name, parse_gtp_name};
pub use wthor::WthorNames;

use self::game_table::GameTable;
use crate::{Action, Position, Rules};

/// A legal game, finished or not.
#[derive(Clone)]
pub struct WrittenGame {
    /// The position before the first move.
    pub start: Position,
    /// The moves, without passes.
    pub moves: Vec<Action>,
    /// Who played it, where and when.
    pub tags: Tags,
}

impl WrittenGame {
    /// The position after the last move. In a game built with an illegal move, the position before that move.
    pub fn end(&self) -> Position {
        let mut position = self.start.clone();
        let _ = self.moves.iter().all(|&action| position.play(action));
        position
    }

    /// Whether the game begins at the starting position of `rules`.
    pub fn has_standard_start(&self, rules: &Rules) -> bool {
        let standard = rules.start();
        self.start.to_move() == standard.to_move()
            && self.start.legal_actions().eq(standard.legal_actions())
            && (0..rules.geometry.squares()).all(|square| self.start.owner(square) == standard.owner(square))
    }
}

/// What is known about a game besides its moves. Text that the readers return holds no control characters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tags {
    /// The name of [`Player::First`](crate::Player::First).
    pub first: Option<String>,
    /// The name of [`Player::Second`](crate::Player::Second).
    pub second: Option<String>,
    /// The tournament or place.
    pub event: Option<String>,
    /// The date, as the file spells it.
    pub date: Option<String>,
    /// A remark on the whole game.
    pub comment: Option<String>,
    /// The name of the opening.
    pub opening: Option<String>,
    /// Who won and how, if the game was decided before its end.
    pub termination: Option<Termination>,
}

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
    /// A table with a header, and one game a row. It is only read.
    Csv,
    /// The moves of one Gomoku game, as Piskvork and Gomocup save them. It is only read.
    Psq,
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
        })
    }
}

/// What a game file holds.
#[derive(Clone)]
pub struct GameFile {
    /// The format that its content showed.
    pub format: Format,
    /// The good games, in order.
    pub games: Vec<WrittenGame>,
    /// The first [`MAX_BAD_ENTRIES`] bad ones.
    pub bad: Vec<BadEntry>,
    /// How many more were bad.
    pub more_bad: usize,
}

/// Reads a file in any [`Format`]. A bad game is listed, and leaves the others usable.
pub fn read_games(bytes: &[u8], rules: &Rules, names: &WthorNames) -> Result<GameFile, FileError> {
    limits::check_size(bytes)?;
    foreign::check_signature(bytes)?;
    let (format, read) = if wthor::has_header(bytes) {
        (Format::Wthor, wthor::read(bytes, rules, names)?)
    } else {
        let text = decode_text(bytes);
        let (format, read) = read_text(&text, rules)?;
        read.check_is_text(&text)?;
        (format, read)
    };
    Ok(GameFile { format, games: read.good, bad: read.bad, more_bad: read.more_bad })
}

fn read_text(text: &str, rules: &Rules) -> Result<(Format, limits::Entries<WrittenGame>), FileError> {
    let format = detect::text_format(text, rules)?;
    // A table's cells may hold transcripts or PGN.
    if matches!(format, Format::Transcript | Format::Pgn)
        && let Some(table) = GameTable::find(text, rules)?
    {
        return Ok((Format::Csv, table.read(rules)?));
    }
    let read = match format {
        Format::Ggf => ggf::read(text, rules)?,
        Format::Pgn => pgn::read(text, rules)?,
        Format::Psq => psq::read(text, rules)?,
        _ => transcript::read(text, rules)?,
    };
    Ok((format, read))
}

/// One game's text with its trailing newlines, so that several joined together make a file.
pub fn write_game(game: &WrittenGame, rules: &Rules, format: Format) -> Result<String, WriteError> {
    match format {
        Format::Transcript => transcript::write(game, rules),
        Format::Ggf => ggf::write(game, rules),
        Format::Pgn => pgn::write(game, rules),
        Format::Wthor | Format::Csv | Format::Psq => Err(WriteError::ReadOnly(format)),
    }
}
