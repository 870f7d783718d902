//! The error for settings, flags and small input files that the user has to correct.

use std::path::Path;

/// The user's settings are wrong. A program exits with status 2 for this.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct ConfigError {
    origin: String,
    problem: String,
}

impl ConfigError {
    /// A problem with what was given at `origin`: a flag, or a file and line.
    pub fn new(origin: &str, problem: impl Into<String>) -> Self {
        Self { origin: origin.to_owned(), problem: problem.into() }
    }

    /// Puts the part of the config that it concerns, such as `stage 2`, before the problem.
    #[must_use]
    pub fn within(self, part: &str) -> Self {
        Self { problem: format!("{part}: {}", self.problem), ..self }
    }

    /// Appends what to do about the problem.
    #[must_use]
    pub fn with_advice(self, advice: &str) -> Self {
        Self { problem: format!("{}; {advice}", self.problem), ..self }
    }

    /// Whether the problem lies in this file.
    pub fn is_in(&self, file: &Path) -> bool {
        self.origin.starts_with(&file.display().to_string())
    }

    /// The message without its origin.
    pub fn problem(&self) -> &str {
        &self.problem
    }
}
