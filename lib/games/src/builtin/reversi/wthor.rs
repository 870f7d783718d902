//! WTHOR, the binary base of the Fédération Française d'Othello.

use spar_files::Charset;

use super::Reversi8;
use crate::{
    Action, Rules,
    notation::{
        Cause, Contents, Entries, FileError, FileFormat, Format, NameLists, Tags, WrittenGame,
        replay::Replay, text::tag_value,
    },
    square_name,
};

const HEADER_BYTES: usize = 16;
const GAME_BYTES: usize = 68;
const PLAYER_BYTES: usize = 20;
const TOURNAMENT_BYTES: usize = 26;

pub(super) struct Wthor;

impl FileFormat for Wthor {
    fn format(&self) -> Format {
        Format::Wthor
    }

    fn matches_bytes(&self, bytes: &[u8]) -> bool {
        has_header(bytes)
    }

    fn read(&self, file: Contents<'_>, rules: &Rules) -> Result<Entries<WrittenGame>, FileError> {
        read(file.bytes, rules, file.names)
    }
}

/// The names in a .JOU and a .TRN file, to which WTHOR games refer by number. A file without a WTHOR header has none.
pub fn read_wthor_names(players: Option<&[u8]>, tournaments: Option<&[u8]>) -> NameLists {
    NameLists { players: names(players, PLAYER_BYTES), tournaments: names(tournaments, TOURNAMENT_BYTES) }
}

fn names(file: Option<&[u8]>, width: usize) -> Vec<Option<String>> {
    let records = file.filter(|file| has_header(file)).map_or(&[][..], |file| &file[HEADER_BYTES..]);
    let name = |record: &[u8]| {
        let end = record.iter().position(|&byte| byte == 0).unwrap_or(record.len());
        tag_value(&spar_files::decode(&record[..end], Charset::Latin1).text)
    };
    records.chunks_exact(width).take(1 << u16::BITS).map(name).collect()
}

fn u16_at(bytes: &[u8], at: usize) -> usize {
    u16::from_le_bytes([bytes[at], bytes[at + 1]]).into()
}

fn promised_games(header: &[u8]) -> usize {
    u16_at(header, 4) | u16_at(header, 6) << 16
}

/// There is no magic number, but no text starts with a century, which is a control character. A file with no
/// date is known by its length.
fn has_header(bytes: &[u8]) -> bool {
    bytes.len() >= HEADER_BYTES
        && (matches!(bytes, [19..=21, 0..=99, 0..=12, 0..=31, ..])
            || bytes[0] < 32
                && promised_games(bytes).checked_mul(GAME_BYTES) == Some(bytes.len() - HEADER_BYTES))
}

fn read(bytes: &[u8], rules: &Rules, names: &NameLists) -> Result<Entries<WrittenGame>, FileError> {
    let (header, body) = bytes.split_at(HEADER_BYTES);
    let other_game = |found| Err(FileError::OtherGame { found, wanted: rules.name });
    let not_games = |found| Err(FileError::NotGames { found, advice: "the games are in the .wtb files" });
    match header[12] {
        _ if header[13] == 1 => return not_games("a WTHOR file of puzzles"),
        _ if promised_games(header) == 0 && u16_at(header, 8) > 0 => {
            return not_games("a WTHOR file of names");
        }
        0 | 8 if rules.is::<Reversi8>() => {}
        0 | 8 => return other_game("Reversi on an 8x8 board (WTHOR)"),
        10 => return other_game("Reversi on a 10x10 board (WTHOR)"),
        _ => return Err(FileError::NotText),
    }
    let year = Some(u16_at(header, 10)).filter(|&year| year != 0);
    // A file cut between two games would otherwise look whole.
    let missing = body.len() % GAME_BYTES == 0 && body.len() / GAME_BYTES < promised_games(header);
    Entries::gather(body.chunks(GAME_BYTES).chain(missing.then_some(&[][..])), |record| {
        let replay = replay(record, rules).map_err(|cause| (None, cause))?;
        let name = |names: &[Option<String>], at| names.get(u16_at(record, at)).cloned().flatten();
        Ok(replay.finish(Tags {
            event: name(&names.tournaments, 0),
            first: name(&names.players, 2),
            second: name(&names.players, 4),
            date: year.map(|year| year.to_string()),
            ..Tags::default()
        }))
    })
}

fn replay(record: &[u8], rules: &Rules) -> Result<Replay, Cause> {
    if record.len() < GAME_BYTES {
        return Err(Cause::CutShort("the rest of the file"));
    }
    let moves = &record[8..];
    let played = moves.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let mut replay = Replay::new(rules, None);
    for &byte in &moves[..played] {
        let (row @ 1..=8, col @ 1..=8) = (byte / 10, byte % 10) else {
            return Err(replay.why_illegal(&format!("byte {byte}")));
        };
        let action = Action(u16::from((row - 1) * 8 + col - 1));
        if !replay.play(action) {
            return Err(replay.why_illegal(&square_name(action.index(), rules.geometry)));
        }
    }
    Ok(replay)
}
