//! The past of a position, shared between its copies.

use std::{
    fmt,
    hash::{Hash, Hasher},
    iter,
    sync::Arc,
};

/// A list of earlier positions, or of their hashes, for rules such as superko and repetition.
///
/// The search copies a position for each node. A copy of this list shares every entry with the original, so it takes
/// the same time however long the game has been.
///
/// ```
/// # use spar_games::general::History;
/// let mut history = History::default();
/// history.push(1);
/// let mut copy = history.clone();
/// copy.push(2);
/// assert!(copy.iter().eq(&[2, 1]) && history.iter().eq(&[1]));
/// ```
pub struct History<T>(Option<Arc<Entry<T>>>);

struct Entry<T> {
    value: T,
    earlier: History<T>,
}

impl<T> History<T> {
    /// Adds the newest entry.
    pub fn push(&mut self, value: T) {
        let earlier = Self(self.0.take());
        self.0 = Some(Arc::new(Entry { value, earlier }));
    }

    /// The entries, newest first.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        iter::successors(self.0.as_deref(), |entry| entry.earlier.0.as_deref()).map(|entry| &entry.value)
    }
}

impl<T> Default for History<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Clone for History<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Frees the entries in a loop. By recursion, a long game could overflow the stack.
impl<T> Drop for History<T> {
    fn drop(&mut self) {
        let mut next = self.0.take();
        while let Some(mut entry) = next.and_then(Arc::into_inner) {
            next = entry.earlier.0.take();
        }
    }
}

impl<T: PartialEq> PartialEq for History<T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<T: Eq> Eq for History<T> {}

/// Hashes only the newest entry.
impl<T: Hash> Hash for History<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.iter().next().hash(hasher);
    }
}

impl<T> fmt::Debug for History<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "History of {} entries", self.iter().count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_is_freed_without_recursion_and_leaves_what_a_copy_shares() {
        let mut history = History::default();
        history.push(0);
        let early = history.clone();
        (1..1_000_000).for_each(|entry| history.push(entry));
        drop(history);
        assert!(early.iter().eq(&[0]));
    }
}
