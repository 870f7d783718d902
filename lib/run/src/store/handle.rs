//! The store's connections and transactions.

use std::path::Path;

use anyhow::Context;
use sqlx::{Sqlite, SqlitePool};

use super::{
    clock::RunClock,
    expiries::Expiries,
    readers::{ReadConnections, file_name},
    uploads::Uploads,
};
use crate::error::Result;

pub(crate) type Transaction = sqlx::Transaction<'static, Sqlite>;

/// An open `run.sqlite`. It must be opened and used within a tokio runtime.
pub struct Store {
    /// One connection, so that writes queue here and not on SQLite's lock.
    pub(super) writer: SqlitePool,
    readers: ReadConnections,
    /// The run's clock.
    pub clock: RunClock,
    pub(super) expiries: Expiries,
    pub(super) uploads: Uploads,
}

impl Store {
    pub(super) fn on(writer: SqlitePool, readers: ReadConnections) -> Self {
        Self {
            uploads: Uploads::start(writer.clone()),
            writer,
            readers,
            clock: RunClock::default(),
            expiries: Expiries::default(),
        }
    }

    pub(super) fn readers(&self) -> &SqlitePool {
        self.readers.pool()
    }

    /// Writes the database, as it is at one moment, to a new file.
    pub(crate) async fn copy_to(&self, path: &Path) -> Result<()> {
        let path = file_name(path);
        let name = path.to_str().context("the path is not UTF-8")?;
        sqlx::query("VACUUM INTO ?").bind(name).execute(self.readers()).await?;
        Ok(())
    }

    /// Closes the readers first, so that the writer is the last connection and checkpoints the write-ahead log.
    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }

    /// Closes it as a single file, which can be read without making SQLite's two scratch files.
    pub(crate) async fn close_as_one_file(&self) -> Result<()> {
        self.readers.close().await;
        let switched = sqlx::query("PRAGMA journal_mode = DELETE").execute(&self.writer).await;
        self.writer.close().await;
        switched?;
        Ok(())
    }

    pub(super) async fn write(&self) -> Result<Transaction> {
        Ok(self.writer.begin_with("BEGIN IMMEDIATE").await?)
    }

    /// For filling a new database with what was salvaged from a damaged one. It may break foreign keys. It keeps no
    /// journal, which would take as much room again, so a failure leaves a file that can only be deleted.
    pub(crate) async fn begin_bulk_load(&self) -> Result<Transaction> {
        self.readers.close().await;
        sqlx::raw_sql("PRAGMA journal_mode = OFF; PRAGMA foreign_keys = OFF").execute(&self.writer).await?;
        self.write().await
    }

    /// A read transaction, which sees one consistent state however long it is used.
    pub(crate) async fn snapshot(&self) -> Result<Transaction> {
        Ok(self.readers().begin().await?)
    }
}
