//! The `record` column of a game, in each of its formats.

use crc::{CRC_32_ISCSI, Crc};
use spar_api::RecordVersion;
use spar_config::expect_format;
use spar_games::GameRecord;
use sqlx::FromRow;

use crate::error::{Result, RunError};

/// An encoded record, and nothing else.
const BARE: u32 = 1;
/// The same, followed by its checksum. SQLite has none, and a changed training target would still be a legal game.
const CHECKED: u32 = 2;
/// The same with the record in version 2, and not in version 1.
const CHECKED_V2: u32 = 3;

/// The format in which a record of this version is stored.
pub(crate) fn format_of(version: RecordVersion) -> u32 {
    match version {
        RecordVersion::V1 => CHECKED,
        RecordVersion::V2 => CHECKED_V2,
    }
}

/// The columns `id`, `position_end`, `format` and `record`.
#[derive(Clone, Debug, FromRow)]
pub(crate) struct RecordRow {
    pub id: u64,
    pub position_end: u64,
    pub format: u32,
    #[sqlx(rename = "record")]
    pub bytes: Vec<u8>,
}

/// It covers the game's place in the run too, since that decides when the game is trained on.
fn checksum(id: u64, position_end: u64, encoded: &[u8]) -> [u8; 4] {
    static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);
    let mut digest = CRC.digest();
    digest.update(&id.to_le_bytes());
    digest.update(&position_end.to_le_bytes());
    digest.update(encoded);
    digest.finalize().to_le_bytes()
}

/// The column's bytes, for a record that has been encoded.
pub(crate) fn with_checksum(id: u64, position_end: u64, encoded: &[u8]) -> Vec<u8> {
    [encoded, &checksum(id, position_end, encoded)].concat()
}

/// A [`RecordRow`] with the column `result`, which is for the first player.
#[derive(FromRow)]
pub(crate) struct ScoredRecordRow {
    #[sqlx(flatten)]
    pub record: RecordRow,
    pub result: i8,
}

impl RecordRow {
    pub fn has_checksum(&self) -> bool {
        self.format != BARE
    }

    pub fn decode(&self) -> Result<GameRecord> {
        let damaged = |why: &str| RunError::damaged(format!("cannot read stored game {}: {why}", self.id));
        expect_format(self.format.into(), CHECKED_V2).map_err(|why| damaged(&why))?;
        let encoded = match self.bytes.split_last_chunk() {
            _ if self.format == BARE => &self.bytes[..],
            Some((encoded, stored)) if *stored == checksum(self.id, self.position_end, encoded) => encoded,
            _ => return Err(damaged("it does not match its checksum")),
        };
        let version = if self.format == CHECKED_V2 { RecordVersion::V2 } else { RecordVersion::V1 };
        version.decode(encoded).map_err(|why| damaged(&why.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use spar_games::{Rules, TicTacToe};

    use super::*;

    #[test]
    fn any_changed_bit_of_a_record_or_of_its_place_is_noticed() {
        let record = GameRecord::random(&Rules::of::<TicTacToe>(), &mut spar_search::seeded(&[1]));
        let bytes = with_checksum(7, 40, &RecordVersion::V1.encode(&record));
        let row = RecordRow { id: 7, position_end: 40, format: CHECKED, bytes };
        assert_eq!(row.decode().unwrap(), record);
        for bit in 0..8 * row.bytes.len() {
            let mut changed = row.clone();
            changed.bytes[bit / 8] ^= 1 << (bit % 8);
            assert!(changed.decode().is_err(), "{bit}");
        }
        assert!(RecordRow { id: 8, ..row.clone() }.decode().is_err());
        assert!(RecordRow { position_end: 41, ..row.clone() }.decode().is_err());
        assert!(RecordRow { format: BARE, ..row }.decode().is_err());
    }
}
