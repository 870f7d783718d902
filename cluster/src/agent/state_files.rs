//! Private folders, and the JSON files in them. They hold the token, so only their owner can read them.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Serialize, de::DeserializeOwned};
use spar_files::{Readers, write_atomically};

use crate::messages::{decode, encode};

/// The path of a subfolder. It fails for a name that could lead elsewhere.
pub(crate) fn child(folder: &Path, name: &str) -> Result<PathBuf> {
    ensure!(
        !name.is_empty() && !name.starts_with('.') && !name.contains('/'),
        "{name:?} cannot name a folder"
    );
    Ok(folder.join(name))
}

/// Makes a folder and its missing parents, with mode 0700.
pub(crate) fn make_private(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.with_context(|| format!("cannot make {}", folder.display()))
}

/// None if there is no such file.
pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let loaded = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => Err(error.into()),
        Ok(bytes) => decode(&bytes),
    };
    loaded.map(Some).with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces the file atomically.
pub(crate) fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, Readers::OwnerOnly, |file| Ok(file.write_all(encode(value).as_bytes())?))
        .with_context(|| format!("cannot write {}", path.display()))
}
