//! Why the server did not do what a request asked.

use std::{fmt::Display, path::Path};

use spar_api::{ApiError, ErrorCode};
use spar_run::{Damaged, RunError};

/// An [`ApiError`] that becomes a response. Its code decides the HTTP status.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct HttpError(pub ApiError);

pub(crate) type Result<T> = std::result::Result<T, HttpError>;

impl HttpError {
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

    pub fn is_damage(&self) -> bool {
        self.0.code == ErrorCode::Damaged
    }

    /// For the user of the run in `dir`: damage comes with the command that mends it.
    pub fn explain(self, dir: &Path) -> anyhow::Error {
        if self.is_damage() { Damaged::new(dir, self).into() } else { self.into() }
    }
}

impl From<RunError> for HttpError {
    fn from(error: RunError) -> Self {
        let code = match error {
            RunError::Invalid(_) => ErrorCode::BadRequest,
            RunError::NotFound(_) => ErrorCode::NotFound,
            RunError::Stale(_) => ErrorCode::Stale,
            RunError::Overloaded(_) => ErrorCode::Overloaded,
            RunError::DiskFull(_) => ErrorCode::DiskFull,
            RunError::Damaged(_) => ErrorCode::Damaged,
            RunError::Internal(_) => ErrorCode::Internal,
        };
        Self::new(code, error)
    }
}

impl From<anyhow::Error> for HttpError {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| RunError::from(error).into())
    }
}

/// Runs work that blocks or computes for long, away from the threads that serve requests.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| match error.try_into_panic() {
        Ok(panic) => HttpError::internal(spar_games::panic_message(&*panic)),
        Err(error) => HttpError::internal(error),
    })?
}
