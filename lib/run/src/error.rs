//! Why an operation on a run failed.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

/// A failure of the store or of the run's files. Each variant holds its message for the user.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RunError {
    /// What was to be stored is wrong in itself, such as an illegal game.
    #[error("{0}")]
    Invalid(String),
    /// The worker, game, match or file does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The run has moved on: for example, another worker now holds the lease.
    #[error("{0}")]
    Stale(String),
    /// Too many writes are queued. Trying again later can help.
    #[error("{0}")]
    Overloaded(String),
    /// Free space is below the run's reserve.
    #[error("{0}")]
    DiskFull(String),
    /// The stored data is corrupt, so trying again cannot help.
    #[error("{0}")]
    Damaged(String),
    /// Any other failure of the disk or the database.
    #[error("{0}")]
    Internal(String),
}

pub(crate) type Result<T> = std::result::Result<T, RunError>;

impl RunError {
    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::Invalid(message.to_string())
    }

    pub(crate) fn not_found(what: impl Display) -> Self {
        Self::NotFound(format!("there is no {what}"))
    }

    pub(crate) fn stale(message: impl Display) -> Self {
        Self::Stale(message.to_string())
    }

    pub(crate) fn internal(message: impl Display) -> Self {
        Self::Internal(message.to_string())
    }

    /// Damage to the database.
    pub(crate) fn damaged(what: impl Display) -> Self {
        Self::Damaged(format!("run.sqlite: {what}"))
    }

    /// Whether the run needs a repair.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged(_))
    }

    /// The error to show to the user of the run in `dir`. Damage becomes [`Damaged`], which names the remedy.
    pub fn explain(self, dir: &Path) -> anyhow::Error {
        if self.is_damage() { Damaged::new(dir, self).into() } else { self.into() }
    }
}

/// A run cannot be used until it has been repaired.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{} is damaged: {cause}; save what is whole with `{}`", .dir.display(), repair_command(.dir))]
pub struct Damaged {
    dir: PathBuf,
    cause: String,
}

impl Damaged {
    /// Damage to the run in `dir`.
    pub fn new(dir: &Path, cause: impl Display) -> Self {
        Self { dir: dir.to_owned(), cause: cause.to_string() }
    }
}

/// The message for a directory that holds no run.
pub fn no_run_in(dir: &Path) -> String {
    format!("there is no run in {}; name the directory that spar train was given as --run", dir.display())
}

/// The command that repairs the run in `dir`, quoted for a shell.
pub fn repair_command(dir: &Path) -> String {
    let dir = dir.to_string_lossy();
    format!("spar repair --run {}", shlex::try_quote(&dir).unwrap_or("DIR".into()))
}

/// Whether the cause lies in the database's contents, so that trying again cannot help.
fn is_permanent(error: &sqlx::Error) -> bool {
    // SQLite's primary result codes ERROR, CORRUPT, CONSTRAINT, MISMATCH and NOTADB.
    const PERMANENT: [u32; 5] = [1, 11, 19, 20, 26];
    match error {
        sqlx::Error::Database(error) => {
            let extended_code = error.code().and_then(|code| code.parse::<u32>().ok());
            extended_code.is_some_and(|code| PERMANENT.contains(&(code & 0xff)))
        }
        sqlx::Error::RowNotFound
        | sqlx::Error::ColumnNotFound(_)
        | sqlx::Error::ColumnDecode { .. }
        | sqlx::Error::Decode(_) => true,
        _ => false,
    }
}

impl From<sqlx::Error> for RunError {
    fn from(error: sqlx::Error) -> Self {
        if is_permanent(&error) {
            return Self::damaged(error);
        }
        Self::internal(format!("the run's database failed: {error}"))
    }
}

impl From<anyhow::Error> for RunError {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::internal(format!("{error:#}")))
    }
}

/// Runs work that blocks or computes for long on tokio's blocking pool.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(RunError::internal)?
}
