//! Reads rows straight from a SQLite file's leaf pages, as https://www.sqlite.org/fileformat.html lays them out.
//!
//! SQL reaches a row only through the file's header, the schema and every page above the row in its b-tree, so one
//! bad page there hides a whole table. SQLite's own recovery extension is not part of the library that spar links.

use std::{collections::HashMap, fs::File, os::unix::fs::FileExt, path::Path};

use crate::store::tables::Value;

/// SQLite's default, which spar never changes.
const PAGE_SIZE: usize = 4096;
const FILE_HEADER: usize = 100;
const TABLE_LEAF: u8 = 0x0d;
const LEAF_HEADER: usize = 8;
/// A longer record keeps between these many bytes on its leaf, and the rest on overflow pages.
const MAX_LOCAL: usize = PAGE_SIZE - 35;
const MIN_LOCAL: usize = (PAGE_SIZE - 12) * 32 / 255 - 23;
const LOG_HEADER: usize = 32;
const FRAME_HEADER: usize = 24;

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn u16_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?).into())
}

fn read_at(file: &File, offset: u64, len: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; len];
    file.read_exact_at(&mut bytes, offset).ok()?;
    Some(bytes)
}

/// A database file with its write-ahead log. Either may be missing.
pub(super) struct Pages {
    database: Option<File>,
    log: Option<File>,
    /// Where the log has the latest version of a page.
    logged: HashMap<u32, u64>,
    count: u32,
}

impl Pages {
    pub fn open(path: &Path) -> std::io::Result<Self> {
        let open = |path: &Path| path.exists().then(|| File::open(path)).transpose();
        let database = open(path)?;
        let bytes = database.as_ref().map(File::metadata).transpose()?.map_or(0, |file| file.len());
        let log = open(&path.with_extension("sqlite-wal"))?;
        let mut pages =
            Self { database, log, logged: HashMap::new(), count: (bytes / PAGE_SIZE as u64) as u32 };
        pages.read_log();
        Ok(pages)
    }

    /// Takes up the log's transactions, as far as they are whole.
    fn read_log(&mut self) -> Option<()> {
        let log = self.log.as_ref()?;
        let header = read_at(log, 0, LOG_HEADER)?;
        let is_big_endian = u32_at(&header, 0)? & 1 == 1;
        let mut sum = log_checksum([0, 0], &header[..24], is_big_endian);
        let mut uncommitted = Vec::new();
        for offset in (LOG_HEADER as u64..).step_by(FRAME_HEADER + PAGE_SIZE) {
            let frame = read_at(log, offset, FRAME_HEADER + PAGE_SIZE)?;
            sum = log_checksum(sum, &frame[..8], is_big_endian);
            sum = log_checksum(sum, &frame[FRAME_HEADER..], is_big_endian);
            let has_same_salt = frame[8..16] == header[16..24];
            if !has_same_salt || sum != [u32_at(&frame, 16)?, u32_at(&frame, 20)?] {
                break;
            }
            uncommitted.push((u32_at(&frame, 0)?, offset + FRAME_HEADER as u64));
            // Only a transaction's last frame gives the size of the database.
            if let count @ 1.. = u32_at(&frame, 4)? {
                self.logged.extend(uncommitted.drain(..));
                self.count = count;
            }
        }
        Some(())
    }

    /// Pages count from 1.
    fn page(&self, number: u32) -> Option<Vec<u8>> {
        match self.logged.get(&number) {
            Some(&offset) => read_at(self.log.as_ref()?, offset, PAGE_SIZE),
            None => read_at(
                self.database.as_ref()?,
                u64::from(number.checked_sub(1)?) * PAGE_SIZE as u64,
                PAGE_SIZE,
            ),
        }
    }

    /// Every row of every table that can be read, in the order of the file.
    pub fn rows(&self) -> impl Iterator<Item = Vec<Value>> {
        (1..=self.count).filter_map(|number| self.rows_of(number)).flatten()
    }

    fn rows_of(&self, number: u32) -> Option<Vec<Vec<Value>>> {
        let page = self.page(number)?;
        let start = if number == 1 { FILE_HEADER } else { 0 };
        if page[start] != TABLE_LEAF {
            return None;
        }
        let cells = 0..u16_at(&page, start + 3)?;
        let offsets = cells.filter_map(|cell| u16_at(&page, start + LEAF_HEADER + 2 * cell));
        Some(offsets.filter_map(|offset| self.row(page.get(offset..)?)).collect())
    }

    fn row(&self, mut cell: &[u8]) -> Option<Vec<Value>> {
        let size = usize::try_from(take_varint(&mut cell)?).ok()?;
        let rowid = take_varint(&mut cell)?;
        let mut values = decode_record(&self.payload(cell, size)?)?;
        // An INTEGER PRIMARY KEY is stored as a null, and in spar's tables it always comes first.
        if *values.first()? == Value::Null {
            values[0] = Value::Integer(rowid);
        }
        Some(values)
    }

    fn payload(&self, cell: &[u8], size: usize) -> Option<Vec<u8>> {
        if size <= MAX_LOCAL {
            return Some(cell.get(..size)?.to_vec());
        }
        // SQLite's own limit. It also ends a chain of overflow pages that damage has made circular.
        if size > 1_000_000_000 {
            return None;
        }
        let preferred = MIN_LOCAL + (size - MIN_LOCAL) % (PAGE_SIZE - 4);
        let local = if preferred <= MAX_LOCAL { preferred } else { MIN_LOCAL };
        let mut payload = cell.get(..local)?.to_vec();
        let mut next = u32_at(cell, local)?;
        while payload.len() < size {
            let page = self.page(next)?;
            next = u32_at(&page, 0)?;
            payload.extend(&page[4..]);
        }
        payload.truncate(size);
        Some(payload)
    }
}

fn log_checksum([mut first, mut second]: [u32; 2], bytes: &[u8], is_big_endian: bool) -> [u32; 2] {
    let word = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    for &[a, b] in bytes.as_chunks::<4>().0.as_chunks::<2>().0 {
        first = first.wrapping_add(word(a)).wrapping_add(second);
        second = second.wrapping_add(word(b)).wrapping_add(first);
    }
    [first, second]
}

/// Seven bits a byte, most significant first, and all eight of a ninth.
fn take_varint(bytes: &mut &[u8]) -> Option<i64> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        value = value << 7 | i64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
    }
    Some(value << 8 | i64::from(*bytes.split_off_first()?))
}

/// A header with each value's serial type, and then the values.
fn decode_record(record: &[u8]) -> Option<Vec<Value>> {
    let header_size = usize::try_from(take_varint(&mut &record[..])?).ok()?;
    let (mut header, mut body) = record.split_at_checked(header_size)?;
    take_varint(&mut header)?;
    let mut values = Vec::new();
    while !header.is_empty() {
        let serial_type = usize::try_from(take_varint(&mut header)?).ok()?;
        let mut take = |len: usize| body.split_off(..len);
        values.push(match serial_type {
            0 => Value::Null,
            1..=6 => Value::Integer(signed_integer(take([1, 2, 3, 4, 6, 8][serial_type - 1])?)),
            7 => Value::Real(f64::from_be_bytes(take(8)?.try_into().ok()?)),
            8 | 9 => Value::Integer(serial_type as i64 - 8),
            10 | 11 => return None,
            even if even % 2 == 0 => Value::Blob(take((even - 12) / 2)?.to_vec()),
            odd => Value::Text(take((odd - 13) / 2)?.to_vec()),
        });
    }
    body.is_empty().then_some(values)
}

fn signed_integer(bytes: &[u8]) -> i64 {
    let sign = if bytes[0] >= 0x80 { -1 } else { 0 };
    bytes.iter().fold(sign, |value, &byte| value << 8 | i64::from(byte))
}

#[cfg(test)]
mod tests {
    use sqlx::{
        Connection, SqliteConnection,
        sqlite::{SqliteConnectOptions, SqliteJournalMode},
    };

    use super::*;

    /// Integers of every width, and records on either side of each limit of a page.
    const ROWS: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, n, r, s, b, none);
        WITH RECURSIVE i (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM i WHERE i < 400)
        INSERT INTO t SELECT i * i * i, (1 - i % 2 * 2) * ((1 << (i % 63)) - 1), i + 0.5, 'é' || i,
                             randomblob(iif(i < 200, 3900 + i, i * 41)), NULL FROM i;
        DELETE FROM t WHERE id % 7 = 3";

    #[tokio::test]
    async fn it_reads_what_sqlite_reads_from_the_log_and_from_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.sqlite");
        let options = SqliteConnectOptions::new().filename(&path).create_if_missing(true);
        let options =
            options.auto_vacuum(sqlx::sqlite::SqliteAutoVacuum::Full).journal_mode(SqliteJournalMode::Wal);
        let mut db =
            SqliteConnection::connect_with(&options.pragma("wal_autocheckpoint", "0")).await.unwrap();
        sqlx::raw_sql(ROWS).execute(&mut db).await.unwrap();
        let select = sqlx::query("SELECT * FROM t").try_map(|row| Value::all_of(&row));
        let expected = select.fetch_all(&mut db).await.unwrap();
        let assert_same = || {
            let pages = Pages::open(&path).unwrap();
            let found: Vec<_> = pages.rows().filter(|row| row.len() == 6).collect();
            assert_eq!(found.len(), expected.len());
            assert!(expected.iter().all(|row| found.contains(row)));
        };
        assert_same();
        db.close().await.unwrap();
        assert_same();
    }
}
