//! Folders that appear whole or not at all, and leave nothing behind when they are interrupted.

use std::{
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use spar_files::PARTIAL;

/// The partial folders that this process is making.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A folder that gets its name only once it is complete. It is removed if it is dropped before that.
pub struct PartialDir {
    path: PathBuf,
    to: PathBuf,
    /// Shows other processes that the folder is in use, and not left over from a crash.
    _lock: File,
}

fn prefix() -> String {
    format!("{PARTIAL}copy-")
}

impl PartialDir {
    /// Makes a temporary folder next to `to`. Fails unless `to` is missing or an empty folder.
    pub fn beside(to: &Path) -> Result<Self> {
        let is_free = fs::read_dir(to).map_or(!to.exists(), |mut entries| entries.next().is_none());
        ensure!(is_free, "{} exists and is not an empty folder; choose another place", to.display());
        let parent =
            std::path::absolute(to)?.parent().map(Path::to_owned).context("that is no place for a run")?;
        let is_mount =
            to.metadata().is_ok_and(|own| parent.metadata().is_ok_and(|parent| parent.dev() != own.dev()));
        ensure!(!is_mount, "{} is a mount point; name a folder within it", to.display());
        Self::remove_leftovers(&parent);
        Self::make(&parent, to).with_context(|| format!("cannot write in {}", parent.display()))
    }

    fn make(parent: &Path, to: &Path) -> std::io::Result<Self> {
        fs::create_dir_all(parent)?;
        let mut unfinished = UNFINISHED.lock();
        let folder = tempfile::Builder::new().prefix(&prefix()).tempdir_in(parent)?;
        let lock_file = File::open(folder.path())?;
        // Some network file systems cannot lock a folder. Nobody takes it for a leftover there either.
        let _ = lock_file.lock();
        let path = folder.keep();
        unfinished.push(path.clone());
        Ok(Self { path, to: to.to_owned(), _lock: lock_file })
    }

    /// Its temporary path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Renames it to its final path, durably.
    pub fn finish(self) -> Result<()> {
        let _unfinished = UNFINISHED.lock();
        fs::rename(&self.path, &self.to).with_context(|| format!("cannot make {}", self.to.display()))?;
        Ok(File::open(self.path.parent().unwrap_or(&self.to))?.sync_all()?)
    }

    /// Removes the partial folders that a killed process left in `folder`.
    pub fn remove_leftovers(folder: &Path) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix())) {
            // An empty one may be about to be locked.
            let has_files = fs::read_dir(entry.path()).is_ok_and(|mut files| files.next().is_some());
            if has_files && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    /// Holds [`remove_all_and`](Self::remove_all_and) off until `work` is done.
    pub(crate) fn without_interruption<T>(work: impl FnOnce() -> T) -> T {
        let _unfinished = UNFINISHED.lock();
        work()
    }

    /// Removes all that this process is making, and calls `exit` before any thread can make or finish another.
    pub fn remove_all_and(exit: impl FnOnce()) {
        let unfinished = UNFINISHED.lock();
        for path in unfinished.iter() {
            // Another thread may still be adding files, which makes an attempt fail.
            for _ in 0..100 {
                if fs::remove_dir_all(path).is_ok() || !path.exists() {
                    break;
                }
            }
        }
        exit();
    }
}

impl Drop for PartialDir {
    fn drop(&mut self) {
        let mut unfinished = UNFINISHED.lock();
        let _ = fs::remove_dir_all(&self.path);
        unfinished.retain(|path| *path != self.path);
    }
}
