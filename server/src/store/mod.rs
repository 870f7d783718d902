//! The run's SQLite database. Each public method is one transaction, and returns only once that is on disk.

mod clock;
mod events;
mod games;
mod generations;
pub(crate) mod integrity;
mod leases;
mod lineage;
mod matches;
mod open;
mod points;
mod promotions;
mod pruning;
pub(crate) mod records;
mod restoration;
mod rounds;
mod runs;
pub(crate) mod tables;
mod uploads;
mod workers;

use std::{
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::Context;
use clock::Clock;
pub(crate) use games::{CheckedGame, GamePage};
pub(crate) use generations::NewGeneration;
use leases::Expiries;
use open::Readers;
pub(crate) use points::{Figures, Point, Track};
pub(crate) use restoration::{ModelFile, StoredWeights};
pub(crate) use rounds::refit;
pub(crate) use runs::{Summary, allowance, describe_changes};
use serde::{Serialize, de::DeserializeOwned};
use spar_model::FileHash;
use sqlx::{Sqlite, SqlitePool};

use crate::error::{Refusal, Result};

pub(crate) type Transaction = sqlx::Transaction<'static, Sqlite>;

pub(crate) struct Store {
    /// One connection, so that writes queue here and not on SQLite's lock.
    writer: SqlitePool,
    readers: Readers,
    pub clock: Clock,
    expiries: Expiries,
    uploads: uploads::Uploads,
}

impl Store {
    fn on(writer: SqlitePool, readers: Readers) -> Self {
        Self {
            uploads: uploads::Uploads::start(writer.clone()),
            writer,
            readers,
            clock: Clock::default(),
            expiries: Expiries::default(),
        }
    }

    fn readers(&self) -> &SqlitePool {
        self.readers.pool()
    }

    /// Writes the database, as it is at one moment, to a new file.
    pub async fn copy_to(&self, path: &Path) -> Result<()> {
        let path = open::file_name(path);
        let name = path.to_str().context("the path is not UTF-8")?;
        sqlx::query("VACUUM INTO ?").bind(name).execute(self.readers()).await?;
        Ok(())
    }

    /// Readers first, so that the writer is the last connection and folds the log into the database.
    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }

    /// Closes it as a single file, which can be read without making SQLite's two scratch files.
    pub async fn close_as_one_file(&self) -> Result<()> {
        self.readers.close().await;
        let switched = sqlx::query("PRAGMA journal_mode = DELETE").execute(&self.writer).await;
        self.writer.close().await;
        switched?;
        Ok(())
    }

    async fn write(&self) -> Result<Transaction> {
        Ok(self.writer.begin_with("BEGIN IMMEDIATE").await?)
    }

    /// For filling a new database with what was salvaged from a damaged one. It may break foreign keys. It keeps no
    /// journal, which would take as much room again, so a failure leaves a file that can only be deleted.
    pub async fn begin_bulk_load(&self) -> Result<Transaction> {
        self.readers.close().await;
        sqlx::raw_sql("PRAGMA journal_mode = OFF; PRAGMA foreign_keys = OFF").execute(&self.writer).await?;
        self.write().await
    }

    /// One consistent view, however long it is read.
    pub async fn snapshot(&self) -> Result<Transaction> {
        Ok(self.readers().begin().await?)
    }
}

pub(crate) fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// SQLite's integers are signed. A count beyond them can only come from a request, and then matches nothing.
pub(crate) fn signed(count: u64) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("API types are plain data")
}

pub(crate) fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(Refusal::damaged)
}

pub(crate) fn parse_hash(text: &str) -> Result<FileHash> {
    text.parse().map_err(Refusal::damaged)
}
