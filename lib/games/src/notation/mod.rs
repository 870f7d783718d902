//! Game files and solved positions, in the formats and dialects that `docs/files.md` describes.
//!
//! Every reader replays what it reads, so whatever it returns is legal. Transcripts, PGN and CSV serve every game.
//! Whatever is particular to a game comes through its [`Notation`].

mod annotation;
mod detect;
mod digit_groups;
mod entries;
mod error;
mod foreign;
mod format;
mod game_file;
mod game_rows;
mod game_table;
mod hooks;
mod line_layout;
mod pgn;
mod pgn_numbers;
mod pgn_split;
mod problem_table;
mod problems;
pub(crate) mod replay;
mod sgf;
mod start_text;
mod stones;
mod table;
mod termination;
pub(crate) mod text;
mod transcript;
mod vertex;
mod word_line;
pub(crate) mod words;
mod written_game;

pub use annotation::{Annotation, Mark};
pub use entries::{Entries, MAX_BAD_ENTRIES, MAX_ENTRIES, MAX_FILE_BYTES};
pub use error::{BadEntry, Cause, FileError, WriteError};
pub use format::Format;
pub use game_file::{GameFile, file_header, read_games, write_annotated_game, write_game};
pub use game_rows::return_text;
pub use hooks::{Contents, FileFormat, Notation, PlainNotation, PositionFormat, ProblemFormat, SetUp};
pub(crate) use problems::parse_score;
pub use problems::{Problem, ProblemFile, read_problems};
pub use replay::{parse_word, why_illegal};
pub use start_text::parse_position;
pub use stones::{StoneGame, Stones, check_komi, check_komi_of};
pub(crate) use termination::leader;
pub use termination::{Reason, Termination};
pub use text::decode_text;
pub use vertex::{gtp_column, gtp_name, parse_gtp_name};
pub use written_game::{KeptTag, NameLists, Tags, WrittenGame};
