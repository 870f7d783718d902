//! Atomic, durable replacement of a file: after a crash it has either all of its new contents or its old ones.

use std::{
    fs::File,
    io::{self, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use anyhow::{Context, Result};

/// The prefix of a temporary file that is still being written. Only a crash leaves one behind.
pub const PARTIAL: &str = ".partial-";

/// Who may read a new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readers {
    /// Whoever the process's umask allows.
    Default,
    /// Only its owner (mode 0600), from its first byte on. For files that hold a secret.
    OwnerOnly,
}

/// Creates or replaces a file with these bytes. An error names the file.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    write_whole_with(path, |file| Ok(file.write_all(bytes)?))
}

/// The same for contents that `fill` streams, through a writer that is not buffered.
pub fn write_whole_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    write_atomically(path, Readers::Default, fill).with_context(|| format!("cannot write {}", path.display()))
}

/// Creates or replaces a file with what `fill` writes. If that fails, the old file stays.
///
/// It writes a temporary file in the same folder, syncs it, renames it to `path`, and syncs the folder. The writer is
/// not buffered, and an error does not name `path`.
pub fn write_atomically(
    path: &Path,
    readers: Readers,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    // The parent of a bare file name is the empty path, which cannot be opened.
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mode = match readers {
        Readers::Default => 0o666,
        Readers::OwnerOnly => 0o600,
    };
    let create = |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
    let mut partial = tempfile::Builder::new().prefix(PARTIAL).make_in(folder, create)?;
    fill(&mut partial)?;
    partial.as_file().sync_all()?;
    partial.persist(path).map_err(io::Error::from)?;
    Ok(sync_folder(folder)?)
}

/// Makes a rename durable, where that is possible. A folder that may be written but not listed cannot be opened, and
/// some file systems cannot sync a folder.
fn sync_folder(folder: &Path) -> io::Result<()> {
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) => Ok(()),
        synced => synced,
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        write_whole(&path, b"old").unwrap();
        let failed = write_atomically(&path, Readers::Default, |file| {
            file.write_all(b"half of the new")?;
            anyhow::bail!("no more")
        });
        assert!(failed.is_err());
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_private_file_is_private_even_if_it_replaces_a_public_one() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        write_whole(&path, b"public").unwrap();
        write_atomically(&path, Readers::OwnerOnly, |file| Ok(file.write_all(b"secret")?)).unwrap();
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(fs::read(&path).unwrap(), b"secret");
    }
}
