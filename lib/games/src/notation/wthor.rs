//! WTHOR, the binary base of the Fédération Française d'Othello.

use super::{Cause, FileError, Tags, WrittenGame, limits::Entries, replay::Replay, text::tag_value};
use crate::{Action, Reversi8, Rules, square_name};

const HEADER_BYTES: usize = 16;
const GAME_BYTES: usize = 68;
const PLAYER_BYTES: usize = 20;
const TOURNAMENT_BYTES: usize = 26;

/// The names to which WTHOR games refer by number. Without them the games have no names.
#[derive(Clone, Debug, Default)]
pub struct WthorNames {
    players: Vec<Option<String>>,
    tournaments: Vec<Option<String>>,
}

impl WthorNames {
    /// From the bytes of a .JOU and a .TRN file. A file without a WTHOR header gives no names.
    pub fn new(players: Option<&[u8]>, tournaments: Option<&[u8]>) -> Self {
        Self { players: names(players, PLAYER_BYTES), tournaments: names(tournaments, TOURNAMENT_BYTES) }
    }
}

fn names(file: Option<&[u8]>, width: usize) -> Vec<Option<String>> {
    let records = file.filter(|file| has_header(file)).map_or(&[][..], |file| &file[HEADER_BYTES..]);
    let latin1 = |name: &[u8]| {
        name.iter().take_while(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect::<String>()
    };
    records.chunks_exact(width).take(1 << u16::BITS).map(|name| tag_value(&latin1(name))).collect()
}

fn u16_at(bytes: &[u8], at: usize) -> usize {
    u16::from_le_bytes([bytes[at], bytes[at + 1]]).into()
}

fn promised_games(header: &[u8]) -> usize {
    u16_at(header, 4) | u16_at(header, 6) << 16
}

/// There is no magic number, but no text starts with a century, which is a control character. A file with no
/// date is known by its length.
pub(super) fn has_header(bytes: &[u8]) -> bool {
    bytes.len() >= HEADER_BYTES
        && (matches!(bytes, [19..=21, 0..=99, 0..=12, 0..=31, ..])
            || bytes[0] < 32
                && promised_games(bytes).checked_mul(GAME_BYTES) == Some(bytes.len() - HEADER_BYTES))
}

pub(super) fn read(
    bytes: &[u8],
    rules: &Rules,
    names: &WthorNames,
) -> Result<Entries<WrittenGame>, FileError> {
    let (header, body) = bytes.split_at(HEADER_BYTES);
    let other_game = |found| Err(FileError::OtherGame { found, wanted: rules.name });
    match header[12] {
        _ if header[13] == 1 => return Err(FileError::WthorPuzzles),
        _ if promised_games(header) == 0 && u16_at(header, 8) > 0 => return Err(FileError::WthorNames),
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
            return Err(replay.refusal(&format!("byte {byte}")));
        };
        let action = Action(u16::from((row - 1) * 8 + col - 1));
        if !replay.play(action) {
            return Err(replay.refusal(&square_name(action.index(), rules.geometry)));
        }
    }
    Ok(replay)
}
