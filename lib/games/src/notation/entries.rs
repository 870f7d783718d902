//! Gathers a file's good and bad entries within the limits on size.

use super::{BadEntry, Cause, FileError, text::FileText};

/// The largest file that is read.
pub const MAX_FILE_BYTES: usize = 256 << 20;
/// The most games or positions in one file. The whole WTHOR base has about 130,000.
pub const MAX_ENTRIES: usize = 2_000_000;
/// The most bad entries that are listed. The rest are only counted.
pub const MAX_BAD_ENTRIES: usize = 2_000;

/// A cause, with its line in a text file.
type LocatedCause = (Option<usize>, Cause);

pub(super) fn check_size(bytes: &[u8]) -> Result<(), FileError> {
    if bytes.len() > MAX_FILE_BYTES { Err(FileError::TooLarge) } else { Ok(()) }
}

/// The games or positions of a file.
pub struct Entries<T> {
    /// The good ones, in order.
    pub good: Vec<T>,
    /// The first [`MAX_BAD_ENTRIES`] bad ones.
    pub bad: Vec<BadEntry>,
    /// How many more were bad.
    pub more_bad: usize,
}

impl<T> Entries<T> {
    /// Reads each entry of a file that has been split. An error has its line, if the file is text.
    pub fn gather<E>(
        entries: impl Iterator<Item = E> + Clone,
        read: impl Fn(E) -> Result<T, LocatedCause>,
    ) -> Result<Self, FileError> {
        Self::gather_from(|| entries.clone(), read)
    }

    /// Splitting is far cheaper than replaying, so the entries are counted before any is read.
    pub(super) fn gather_from<I: Iterator>(
        entries: impl Fn() -> I,
        read: impl Fn(I::Item) -> Result<T, LocatedCause>,
    ) -> Result<Self, FileError> {
        match entries().take(MAX_ENTRIES + 1).count() {
            0 => return Err(FileError::Empty),
            count if count > MAX_ENTRIES => return Err(FileError::TooManyEntries),
            _ => {}
        }
        let mut all = Self { good: Vec::new(), bad: Vec::new(), more_bad: 0 };
        for (entry, result) in (1..).zip(entries().map(read)) {
            match result {
                Ok(good) => all.good.push(good),
                Err(_) if all.bad.len() == MAX_BAD_ENTRIES => all.more_bad += 1,
                Err((line, cause)) => all.bad.push(BadEntry { entry, line, cause }),
            }
        }
        Ok(all)
    }

    /// Asked after reading, because a few stray NULs in a damaged file must not cost its good entries.
    pub(super) fn check_is_text(&self, file: &FileText) -> Result<(), FileError> {
        if self.good.is_empty() && file.had_nul { Err(FileError::NotText) } else { Ok(()) }
    }
}
