//! What a game can say about how it is written. Generic code learns about a game's files only through these traits.

use std::fmt::Debug;

use super::{
    Cause, Entries, FileError, Format, NameLists, Problem, StoneGame, WriteError, WrittenGame,
    text::strip_any_case,
};
use crate::{Action, Player, Position, Rules};

/// A position that was set up, and the side that its text names. That is not the side to move if it has to pass.
pub type SetUp = (Position, Player);

/// A game's conventions in files. Every method has a default, and [`PlainNotation`] overrides none.
pub trait Notation: Debug + Sync {
    /// The move at the start of a text, and the rest of the text. The caller checks that it is legal.
    ///
    /// The default takes the longest name of a legal action, in either case.
    fn parse_move<'a>(&self, position: &Position, text: &'a str) -> Option<(Action, &'a str)> {
        let named = |action| Some((action, strip_any_case(text, &position.action_name(action))?));
        position.legal_actions().filter_map(named).min_by_key(|(_, rest)| rest.len())
    }

    /// In a general game, the action that a whole word means besides its name, as `Nf3` does in chess. The caller checks
    /// that it is legal, and tries the names if this gives none.
    fn parse_word(&self, _position: &Position, _word: &str) -> Option<Action> {
        None
    }

    /// A legal action in PGN, if that is not its name.
    fn pgn_name(&self, _position: &Position, _action: Action) -> Option<String> {
        None
    }

    /// Whether a word among PGN's moves is a remark, such as `+-`, and is skipped.
    fn is_remark(&self, _word: &str) -> bool {
        false
    }

    /// Whether a general game's two players take turns. PGN then names them by their [sides](Self::side_tags) and
    /// numbers the moves in pairs, as it does for every `Game`.
    fn has_two_sides(&self) -> bool {
        false
    }

    /// The number of the pair of moves that a starting position is in.
    fn move_number(&self, _position: &Position) -> usize {
        1
    }

    /// Skips a mark that may join a move to the next, such as the hyphen in `f5-d6`.
    fn skip_joiner<'a>(&self, after_move: &'a str) -> &'a str {
        after_move
    }

    /// Whether PGN gets a `pass` between two moves of the same player.
    fn writes_passes(&self) -> bool {
        false
    }

    /// The PGN tags that name the first player and the second.
    fn side_tags(&self) -> [&'static str; 2] {
        ["Black", "White"]
    }

    /// PGN's result for a finished game, such as `34-30`, in place of `1-0`, `0-1` and `1/2-1/2`.
    fn result_text(&self, _end: &Position) -> Option<String> {
        None
    }

    /// Whether a word of PGN is such a result, and not a move.
    fn is_result_text(&self, _word: &str) -> bool {
        false
    }

    /// Whether PGN without a `Variant` tag means this game, so that the tag is left out.
    fn is_default_variant(&self) -> bool {
        false
    }

    /// Refuses a PGN variant, given in lower case, that is a relative of this game with other rules.
    fn check_variant(&self, _variant: &str) -> Result<(), Cause> {
        Ok(())
    }

    /// The same game on boards of other sizes. A game that only fits one of them is refused for its size.
    fn other_sizes(&self) -> Vec<Rules> {
        Vec::new()
    }

    /// What engine protocols call the game, if not by its name.
    fn protocol_name(&self) -> Option<&'static str> {
        None
    }

    /// How positions are written, if a game may start from one that was set up.
    fn positions(&self) -> Option<&dyn PositionFormat> {
        None
    }

    /// How solved positions are written, for `spar solve` and `spar exam`.
    fn problems(&self) -> Option<&dyn ProblemFormat> {
        None
    }

    /// How it is recorded in SGF, if it is a game of black and white stones.
    fn stones(&self) -> Option<&dyn StoneGame> {
        None
    }

    /// The game's own formats of game files, besides transcripts, PGN and CSV.
    fn formats(&self) -> &'static [&'static dyn FileFormat] {
        &[]
    }
}

/// Moves by their names, from the standard start.
#[derive(Debug)]
pub struct PlainNotation;

impl Notation for PlainNotation {}

/// Reads and writes single positions.
pub trait PositionFormat {
    /// Whether a line or a cell starts with a position, and not with moves.
    fn starts(&self, text: &str) -> bool;

    /// Reads the position at the start of a text, and returns what follows it.
    fn read_start<'a>(&self, text: &'a str) -> Result<(SetUp, &'a str), Cause>;

    /// The position as a transcript has it, before a `;` and the moves.
    fn write(&self, position: &Position) -> String;

    /// Reads the value of PGN's `FEN` tag.
    fn read_fen(&self, text: &str) -> Result<SetUp, Cause>;

    /// The value of PGN's `FEN` tag.
    fn write_fen(&self, position: &Position) -> String;
}

/// Reads solved positions, one a line.
pub trait ProblemFormat {
    /// Reads the line with this number. A table's row comes as its position and its scores, joined by `;`.
    fn read_line(&self, line: usize, text: &str, rules: &Rules) -> Result<Problem, Cause>;

    /// How many scores follow a position that has one for each of a fixed list of moves. A table of that width needs
    /// no names for them.
    fn score_columns(&self) -> Option<usize> {
        None
    }

    /// Whether a line may hold any text. It is then neither cut at a `#` or a `%`, nor taken for a row of a table.
    fn has_free_text(&self) -> bool {
        false
    }
}

/// A format of game files that belongs to a game.
///
/// The formats of all built-in games are tried on every file, so that one for another game is refused by name.
/// [`read`](Self::read) must therefore check that the rules are its own.
pub trait FileFormat: Sync {
    /// Which format it is.
    fn format(&self) -> Format;

    /// Whether a file is in this binary format.
    fn matches_bytes(&self, _bytes: &[u8]) -> bool {
        false
    }

    /// Whether one of a text's first lines shows this format.
    fn matches_line(&self, _line: &str) -> bool {
        false
    }

    /// Whether a whole text shows this format. It is asked if no single line showed any.
    fn matches_text(&self, _text: &str) -> bool {
        false
    }

    /// Whether a line of it can pass for a solved position, so that reading as such proves nothing.
    fn resembles_problems(&self) -> bool {
        false
    }

    /// Reads a file that matched.
    fn read(&self, file: Contents<'_>, rules: &Rules) -> Result<Entries<WrittenGame>, FileError>;

    /// One game's text, with its trailing newlines.
    fn write(&self, _game: &WrittenGame, _rules: &Rules) -> Result<String, WriteError> {
        Err(WriteError::ReadOnly(self.format()))
    }
}

/// What a [`FileFormat`] reads.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Contents<'a> {
    /// The file as it is stored.
    pub bytes: &'a [u8],
    /// The file as text, with `\n` for line endings. It is empty if the file matched as binary.
    pub text: &'a str,
    /// The names that the file may refer to by number.
    pub names: &'a NameLists,
}
