//! The curves as one TensorBoard event file.
//!
//! The database is the truth, and the file only follows it. Where it has got to is read from the file itself, so a
//! crash, a restored backup or a deleted folder leaves neither a gap nor a repeat.

use std::{
    fs::{self, File},
    io::{self, BufReader, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use crc::{CRC_32_ISCSI, Crc};
use prost::Message;
use spar_run::store::{Point, Store, Track};
use tokio::sync::Mutex;

use crate::error::{Result, blocking};

/// A longer record can only be damage.
const MAX_RECORD_BYTES: u64 = 1 << 20;
/// A record's length, its two checksums, and no data.
const FRAMING_BYTES: u64 = 16;

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    value: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    /// Optional, because it is part of a `oneof`, where a zero must still be written.
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}

impl From<&Point> for Event {
    fn from(point: &Point) -> Self {
        let scalar =
            |(tag, &value): (&String, &f64)| Scalar { tag: tag.clone(), simple_value: Some(value as f32) };
        Self {
            wall_time: point.created_ms as f64 / 1000.0,
            step: point.step as i64,
            file_version: None,
            summary: Some(Summary { value: point.figures.iter().map(scalar).collect() }),
        }
    }
}

/// TFRecord's masked CRC-32C.
fn checksum(bytes: &[u8]) -> [u8; 4] {
    static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);
    CRC.checksum(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

fn record(event: &Event) -> Vec<u8> {
    let data = event.encode_to_vec();
    let length = (data.len() as u64).to_le_bytes();
    [&length[..], &checksum(&length), &data, &checksum(&data)].concat()
}

/// The next event and its size in the file. None at the end, or where the file is torn.
fn read_record(file: &mut impl Read) -> Option<(Event, u64)> {
    let mut checked = |size: usize| {
        let mut bytes = vec![0; size + 4];
        file.read_exact(&mut bytes).ok()?;
        (bytes.split_off(size) == checksum(&bytes)).then_some(bytes)
    };
    let length = Some(u64::from_le_bytes(checked(8)?.try_into().ok()?))
        .filter(|&length| length <= MAX_RECORD_BYTES)?;
    Some((Event::decode(&checked(length as usize)?[..]).ok()?, length + FRAMING_BYTES))
}

/// Where the file ends. This is valid for as long as the file has that size.
#[derive(Clone, Copy, Default)]
struct FileEnd {
    bytes: u64,
    /// The last key of each [`Track`].
    keys: [u64; 3],
}

/// Reads the file, and cuts off whatever follows its last whole event.
fn scan(path: &Path) -> io::Result<FileEnd> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let file = File::options().create(true).read(true).append(true).open(path)?;
    let mut reader = BufReader::new(&file);
    let mut end = FileEnd::default();
    while let Some((event, size)) = read_record(&mut reader) {
        end.bytes += size;
        let scalars = event.summary.unwrap_or_default().value;
        for track in
            Track::ALL.into_iter().filter(|track| scalars.iter().any(|scalar| scalar.tag == track.marker()))
        {
            let key = &mut end.keys[track as usize];
            *key = if track == Track::Ratings { event.step as u64 } else { *key + 1 };
        }
    }
    file.set_len(end.bytes)?;
    Ok(end)
}

fn append(path: &Path, end: &mut FileEnd, track: Track, points: &[Point]) -> io::Result<()> {
    let Some(last) = points.last() else { return Ok(()) };
    let version = Event {
        wall_time: Event::from(&points[0]).wall_time,
        step: 0,
        file_version: Some("brain.Event:2".into()),
        summary: None,
    };
    let events = (end.bytes == 0).then_some(version).into_iter().chain(points.iter().map(Event::from));
    let bytes: Vec<u8> = events.flat_map(|event| record(&event)).collect();
    File::options().append(true).open(path)?.write_all(&bytes)?;
    end.bytes += bytes.len() as u64;
    end.keys[track as usize] = last.key;
    Ok(())
}

pub(crate) struct Tensorboard {
    path: PathBuf,
    end: Arc<Mutex<FileEnd>>,
}

impl Tensorboard {
    pub fn new(path: PathBuf) -> Self {
        Self { path, end: Arc::default() }
    }

    /// Appends what is new. A long backlog takes several calls.
    pub async fn catch_up(&self, store: &Store) -> Result<()> {
        let failed = || format!("cannot write {}", self.path.display());
        // The lock goes along to each blocking thread, which runs on even if this call is dropped.
        let mut held = self.end.clone().lock_owned().await;
        let path = self.path.clone();
        let size = path.metadata().map(|file| file.len()).ok();
        if Some(held.bytes) != size {
            let scanned = move || Ok(scan(&path).map(|end| *held = end).map(|()| held));
            held = blocking(scanned).await?.with_context(failed)?;
        }
        for track in Track::ALL {
            let mut points = store.points_after(track, held.keys[track as usize]).await?;
            // An event cannot be changed, and the latest champion has most of its games still to play.
            if track == Track::Ratings && store.summary().await?.state != spar_api::RunState::Finished {
                points.pop();
            }
            let path = self.path.clone();
            if !points.is_empty() {
                let appended = move || Ok(append(&path, &mut held, track, &points).map(|()| held));
                held = blocking(appended).await?.with_context(failed)?;
            }
        }
        Ok(())
    }
}
