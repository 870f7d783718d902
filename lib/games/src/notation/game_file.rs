//! Reads and writes game files, by handing each to the reader or writer of its format.

use super::{
    Annotation, BadEntry, Contents, Entries, FileError, Format, NameLists, WriteError, WrittenGame,
    detect::{self, TextFormat},
    entries, foreign, game_rows,
    game_table::GameTable,
    pgn, sgf,
    text::FileText,
    transcript,
};
use crate::Rules;

/// What a game file holds.
#[derive(Clone)]
pub struct GameFile {
    /// The format that its content showed.
    pub format: Format,
    /// The good games, in order.
    pub games: Vec<WrittenGame>,
    /// The first [`MAX_BAD_ENTRIES`](super::MAX_BAD_ENTRIES) bad ones.
    pub bad: Vec<BadEntry>,
    /// How many more were bad.
    pub more_bad: usize,
}

/// Reads a file in any [`Format`]. A bad game is listed, and leaves the others usable.
pub fn read_games(bytes: &[u8], rules: &Rules, names: &NameLists) -> Result<GameFile, FileError> {
    entries::check_size(bytes)?;
    foreign::check_signature(bytes)?;
    let (format, read) = match detect::binary_format(bytes, rules) {
        Some(binary) => (binary.format(), binary.read(Contents { bytes, text: "", names }, rules)?),
        None => {
            let decoded = FileText::decode(bytes);
            let (format, read) = read_text(Contents { bytes, text: &decoded.text, names }, rules)?;
            read.check_is_text(&decoded)?;
            (format, read)
        }
    };
    Ok(GameFile { format, games: read.good, bad: read.bad, more_bad: read.more_bad })
}

fn read_text(file: Contents<'_>, rules: &Rules) -> Result<(Format, Entries<WrittenGame>), FileError> {
    let detected = detect::text_format(file.text, rules)?;
    // A table's cells may hold transcripts or PGN.
    if matches!(detected, TextFormat::Transcript | TextFormat::Pgn)
        && let Some(table) = GameTable::find(file.text, rules)?
    {
        return Ok((Format::Csv, table.read(rules)?));
    }
    let read = match detected {
        TextFormat::Transcript => transcript::read(file.text, rules)?,
        TextFormat::Pgn => pgn::read(file.text, rules)?,
        TextFormat::Sgf => sgf::read(&FileText::of(&sgf::decode(file.bytes)).text, rules)?,
        TextFormat::OfGame(format) => format.read(file, rules)?,
    };
    Ok((detected.format(), read))
}

/// What a file has before its games. Only CSV has anything.
pub fn file_header(rules: &Rules, format: Format) -> String {
    if format == Format::Csv { game_rows::header(rules) } else { String::new() }
}

/// One game's text with its trailing newlines, so that several joined together after the [`file_header`] make a file.
pub fn write_game(game: &WrittenGame, rules: &Rules, format: Format) -> Result<String, WriteError> {
    write_annotated_game(game, &[], rules, format)
}

/// The same with an annotation for each move. Only PGN and SGF hold them.
pub fn write_annotated_game(
    game: &WrittenGame,
    annotations: &[Annotation],
    rules: &Rules,
    format: Format,
) -> Result<String, WriteError> {
    let as_stated = game.as_stated(rules);
    let game = as_stated.as_ref().unwrap_or(game);
    match format {
        Format::Transcript => transcript::write(game, rules),
        Format::Pgn => pgn::write(game, annotations, rules),
        Format::Sgf => sgf::write(game, annotations, rules),
        Format::Csv => game_rows::write(game, rules),
        _ => match detect::known_formats(rules).into_iter().find(|known| known.format() == format) {
            Some(known) => known.write(game, rules),
            None => Err(WriteError::OtherGame { format, game: rules.name }),
        },
    }
}
