//! The connections that only read.

use std::path::{Path, PathBuf};

use sqlx::SqlitePool;

/// The connections that only read.
pub(super) struct ReadConnections {
    pub usual: SqlitePool,
    /// Reading a WAL database makes two files beside it, which a read-only directory does not allow. These
    /// connections read the file as it lies instead, which is right only while the log at this path is empty.
    pub immutable: Option<(SqlitePool, PathBuf)>,
}

impl ReadConnections {
    pub fn pool(&self) -> &SqlitePool {
        match &self.immutable {
            Some((pool, log)) if is_empty(log) => pool,
            _ => &self.usual,
        }
    }

    pub async fn close(&self) {
        self.usual.close().await;
        if let Some((pool, _)) = &self.immutable {
            pool.close().await;
        }
    }
}

pub(super) fn is_empty(path: &Path) -> bool {
    path.metadata().map_or(true, |file| file.len() == 0)
}

/// SQLite takes a name that begins with `file:` for a URI, so a relative path gets `./` in front.
pub(super) fn file_name(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}
