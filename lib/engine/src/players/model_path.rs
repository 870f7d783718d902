//! Where a model is: the `MODEL` of a command line.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use spar_api::Generation;

/// A run's champion, one of its generations, or a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModelPath {
    /// `DIR`: the champion of the run in that directory.
    Champion(PathBuf),
    /// `DIR@N`: generation N of that run.
    Generation(PathBuf, Generation),
    /// Anything else is taken for a model file, whether or not it exists.
    File(PathBuf),
}

impl ModelPath {
    /// Looks at the disk, because a file or a directory may itself be called `run@3`.
    pub fn resolve(name: &Path) -> Self {
        match generation_of(name) {
            _ if name.is_dir() => Self::Champion(name.into()),
            Some((dir, generation)) if !name.exists() => Self::Generation(dir, generation),
            _ => Self::File(name.into()),
        }
    }

    /// Whether its file or its run's directory is there.
    pub fn exists(&self) -> bool {
        let (Self::Champion(path) | Self::Generation(path, _) | Self::File(path)) = self;
        path.exists()
    }
}

impl fmt::Display for ModelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Champion(path) | Self::File(path) => write!(f, "{}", path.display()),
            Self::Generation(dir, generation) => write!(f, "{}@{generation}", dir.display()),
        }
    }
}

/// Splits `DIR@N` into the directory and the generation, without looking at the disk.
pub fn generation_of(name: &Path) -> Option<(PathBuf, Generation)> {
    let (dir, number) = name.to_str()?.rsplit_once('@')?;
    Some((dir.into(), Generation(number.parse().ok()?)))
}
