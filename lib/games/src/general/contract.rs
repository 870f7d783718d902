//! Stops a game that says something which its trait forbids.
//!
//! In play that is a panic. The conformance check provokes it many times while it shortens a line, so there it unwinds
//! as a [`Breach`], which prints nothing.

use std::{
    cell::Cell,
    fmt,
    panic::{self, AssertUnwindSafe},
    thread,
};

/// How the message of a panic begins if a game has said something that its trait forbids.
pub const BROKEN_CONTRACT: &str = "the game breaks its contract: ";

thread_local! {
    static IS_EXPECTED: Cell<bool> = const { Cell::new(false) };
}

/// Something forbidden that a game has said.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Breach {
    /// The message without its particulars, which is the same for each breach of one rule.
    pub rule: &'static str,
    message: String,
}

/// Like `assert!`, for a rule of the trait.
macro_rules! require {
    ($holds:expr, $rule:literal $(, $argument:expr)* $(,)?) => {
        let holds: bool = $holds;
        if !holds {
            $crate::general::contract::breach($rule, format_args!($rule $(, $argument)*));
        }
    };
}
pub(super) use require;

#[cold]
pub(super) fn breach(rule: &'static str, message: fmt::Arguments<'_>) -> ! {
    if IS_EXPECTED.get() {
        panic::resume_unwind(Box::new(Breach { rule, message: message.to_string() }));
    }
    panic!("{BROKEN_CONTRACT}{message}");
}

/// Catches any panic. The payload of a broken contract is a [`Breach`].
pub(crate) fn catch<T>(run: impl FnOnce() -> T) -> thread::Result<T> {
    let was_expected = IS_EXPECTED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(run));
    IS_EXPECTED.set(was_expected);
    result
}
