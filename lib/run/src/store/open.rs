//! Opening the database: to write it, or to read it as it lies.

use std::{path::Path, time::Duration};

use anyhow::{Context, ensure};
use spar_config::expect_format;
use sqlx::{
    migrate::Migrator,
    sqlite::{
        SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous,
    },
};

use super::{
    Store,
    readers::{ReadConnections, file_name, is_empty},
};
use crate::{
    directory::RunDir,
    error::{Damaged, Result, RunError},
};

/// The last migration's number is the run's format version. `docs/compatibility.md` says when one is due.
///
/// Only a server migrates. Readers query a run as it lies, so their SQL must work on every released version.
pub(super) static MIGRATOR: Migrator = sqlx::migrate!("./migrations");

/// A reader outside the server reconnects this often, so that it follows a database that has been replaced.
const RECONNECT: Duration = Duration::from_secs(1);

fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new().filename(file_name(path)).busy_timeout(Duration::from_secs(10))
}

fn pool(connections: u32) -> SqlitePoolOptions {
    let pool = SqlitePoolOptions::new().max_connections(connections).test_before_acquire(false);
    pool.idle_timeout(None).max_lifetime(None)
}

impl Store {
    /// Opens the database for the one server that holds the directory's lock, creating or migrating it.
    pub(crate) async fn open(path: &Path) -> anyhow::Result<Self> {
        // Whoever reads a stopped run leaves these two behind, as their own.
        for scratch in ["sqlite-wal", "sqlite-shm"].map(|extension| path.with_extension(extension)) {
            ensure!(
                rustix::fs::access(&scratch, rustix::fs::Access::WRITE_OK) != Err(rustix::io::Errno::ACCESS),
                "cannot write {}, which another user may have left by reading the run; change its owner",
                scratch.display()
            );
        }
        let durable = options(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("journal_size_limit", "67108864");
        // Pruning then gives its room back to the disk. Setting it is a write, and a start that is refused makes none.
        let durable = if is_empty(path) { durable.auto_vacuum(SqliteAutoVacuum::Full) } else { durable };
        let writer =
            pool(1).connect_with(durable).await.with_context(|| format!("cannot open {}", path.display()))?;
        MIGRATOR.run(&writer).await.with_context(|| format!("cannot set up {}", path.display()))?;
        let usual = pool(4).connect_with(options(path).read_only(true)).await?;
        let store = Self::on(writer, ReadConnections { usual, immutable: None });
        store.clock.restore(&mut *store.snapshot().await?).await?;
        Ok(store)
    }

    /// Opens it without writing, beside a server or not. None if no run was ever created in it.
    pub(crate) async fn open_read_only(path: &Path) -> Result<Option<Self>> {
        // SQLite would delete the log of an empty database, and a repair may need it.
        if is_empty(path) {
            return Ok(None);
        }
        let connect = |options| pool(2).max_lifetime(RECONNECT).connect_lazy_with(options);
        let read_only = options(path).read_only(true);
        let mut readers = ReadConnections { usual: connect(read_only.clone()), immutable: None };
        if sqlx::query("PRAGMA schema_version").execute(&readers.usual).await.is_err() {
            readers.immutable = Some((connect(read_only.immutable(true)), path.with_extension("sqlite-wal")));
        }
        let store = Self::on(readers.usual.clone(), readers);
        let has_run = store.has_run().await;
        if !matches!(has_run, Ok(true)) {
            store.close().await;
        }
        match has_run {
            Ok(has_run) => Ok(has_run.then_some(store)),
            Err(error) if error.is_damage() => Err(error),
            Err(error) => Err(RunError::internal(format!("cannot read {}: {error}", path.display()))),
        }
    }

    /// Opens a run's database without writing. None if no run was ever created in `dir`.
    pub async fn read_only_in(dir: &RunDir) -> anyhow::Result<Option<Self>> {
        dir.recall_code();
        let store = Self::open_read_only(&dir.database()).await.map_err(|error| error.explain(dir.path()))?;
        if store.is_none() && dir.has_trained_weights() {
            let cause = "it holds checkpoints, but its run.sqlite is missing or empty";
            return Err(Damaged::new(dir.path(), cause).into());
        }
        Ok(store)
    }

    async fn has_run(&self) -> Result<bool> {
        let mut db = self.readers().acquire().await?;
        let tables = "SELECT count(*) FROM sqlite_schema WHERE name IN ('run', 'generations')";
        if sqlx::query_scalar::<_, u32>(tables).fetch_one(&mut *db).await? == 0 {
            return Ok(false);
        }
        let versions = "SELECT coalesce(max(version), 0), count(*) FROM _sqlx_migrations";
        let (version, migrations): (i64, i64) = sqlx::query_as(versions).fetch_one(&mut *db).await?;
        let latest = MIGRATOR.iter().map(|migration| migration.version).max().unwrap_or(0);
        match expect_format(version, latest as u32) {
            Ok(()) => {}
            // A later release would have applied every migration up to its own.
            Err(why) if migrations != version => return Err(RunError::damaged(why)),
            Err(why) => return Err(RunError::internal(why)),
        }
        let rows = "SELECT EXISTS (SELECT * FROM run) OR EXISTS (SELECT * FROM generations)";
        let has_rows: bool = sqlx::query_scalar(rows).fetch_one(&mut *db).await?;
        // The clock comes partly from the readings and the events, and a run can be read without those.
        let _ = self.clock.restore(&mut db).await;
        Ok(has_rows)
    }
}
