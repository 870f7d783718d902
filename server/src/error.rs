//! Why the server did not do what a request asked.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use spar_protocol::api::{ApiError, ErrorCode};

/// An [`ApiError`] on its way out. A failure of the disk or the database converts into an internal one.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct Refusal(pub ApiError);

pub(crate) type Result<T> = std::result::Result<T, Refusal>;

impl Refusal {
    pub fn new(code: ErrorCode, message: impl Display) -> Self {
        Self(ApiError { code, message: message.to_string() })
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(ErrorCode::BadRequest, message)
    }

    pub fn not_found(what: impl Display) -> Self {
        Self::new(ErrorCode::NotFound, format!("there is no {what}"))
    }

    pub fn stale(message: impl Display) -> Self {
        Self::new(ErrorCode::Stale, message)
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(ErrorCode::Internal, message)
    }

    pub fn damaged(what: impl Display) -> Self {
        Self::new(ErrorCode::Damaged, format!("run.sqlite: {what}"))
    }

    pub fn is_damage(&self) -> bool {
        self.0.code == ErrorCode::Damaged
    }

    /// For the user of the run in `dir`: damage comes with the command that mends it.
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

pub(crate) fn no_run_in(dir: &Path) -> String {
    format!("there is no run in {}; name the directory that spar train was given as --run", dir.display())
}

/// The command that repairs the run in `dir`, quoted for a shell.
pub(crate) fn repair_command(dir: &Path) -> String {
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
        sqlx::Error::RowNotFound | sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) => true,
        _ => false,
    }
}

impl From<sqlx::Error> for Refusal {
    fn from(error: sqlx::Error) -> Self {
        if is_permanent(&error) {
            return Self::damaged(error);
        }
        Self::internal(format!("the run's database failed: {error}"))
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::internal(format!("{error:#}")))
    }
}

/// Runs work that blocks or computes for long, away from the threads that serve requests.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Refusal::internal)?
}
