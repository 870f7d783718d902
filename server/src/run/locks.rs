//! Locks that order work which spans several transactions or files.

use tokio::sync::Mutex;

/// Held from writing a generation's files until its row is stored, and by whatever removes or replaces such files.
/// Otherwise a clean-up could take the new files for orphans.
#[derive(Default)]
pub(super) struct Publishing;

/// Held while a command is executed, so that each sees the result of the one before.
#[derive(Default)]
pub(super) struct Commanding;

/// Held from checking that a deterministic run has no self-play worker until the new one is registered.
#[derive(Default)]
pub(super) struct Admitting;

/// Whoever needs both takes `commanding` before `publishing`.
#[derive(Default)]
pub(super) struct Locks {
    pub publishing: Mutex<Publishing>,
    pub commanding: Mutex<Commanding>,
    pub admitting: Mutex<Admitting>,
}
