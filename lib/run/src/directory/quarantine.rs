//! The folder `damaged/`, which keeps every file that a repair or a recovery replaces.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result};

/// A new folder's path under the run's `damaged/`, named by the time. It is created only once something is moved
/// there.
pub fn new_quarantine(dir: &Path) -> PathBuf {
    let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string().replace(':', "");
    dir.join("damaged").join(time)
}

/// Moves a file or a folder, if it is there, into a quarantine folder.
pub fn set_aside(path: &Path, quarantine: &Path) -> Result<()> {
    let Some(name) = path.file_name().filter(|_| path.exists()) else { return Ok(()) };
    fs::create_dir_all(quarantine)
        .and_then(|()| fs::rename(path, quarantine.join(name)))
        .with_context(|| format!("cannot move {} to {}", path.display(), quarantine.display()))
}
