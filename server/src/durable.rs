//! Files that appear whole or not at all, whenever a crash comes.

use std::{fs::File, io::Write, path::Path};

use anyhow::{Context, Result};

/// Marks what is still being written. Only a crash leaves it behind.
pub(crate) const PARTIAL: &str = ".partial-";

/// Write, fsync, rename, fsync the directory: after a crash the file is either whole or as it was before.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        // Not `tempfile_in`, whose files only their owner can read.
        let mut partial =
            tempfile::Builder::new().prefix(PARTIAL).make_in(folder, |path| File::create_new(path))?;
        partial.write_all(bytes)?;
        partial.as_file().sync_all()?;
        partial.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
