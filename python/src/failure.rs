//! What becomes of an exception in a user's code, and of an answer that spar cannot use.
//!
//! A game's methods return no errors in Rust, so the thread unwinds. The first failure is also kept here, since it is
//! the cause of whatever else then goes wrong. A program reports it as its error, and the library raises it.

use std::{
    panic::{self, AssertUnwindSafe},
    thread::{self, ThreadId},
};

use parking_lot::Mutex;
use pyo3::{exceptions::PyException, prelude::*};

pyo3::import_exception!(sparzero.errors, SparError);
pyo3::import_exception!(sparzero.errors, CodeError);

pub struct Failure {
    pub message: String,
    /// The exception, if there was one.
    pub cause: Option<PyErr>,
}

/// With the thread that it happened on.
static FIRST: Mutex<Option<(Failure, ThreadId)>> = Mutex::new(None);

impl Failure {
    /// Keeps it, unless an earlier one is still waiting to be taken.
    pub fn record(self) {
        FIRST.lock().get_or_insert((self, thread::current().id()));
    }

    /// Records it and unwinds, without printing anything.
    pub fn raise(self) -> ! {
        let message = self.message.clone();
        self.record();
        panic::resume_unwind(Box::new(message))
    }
}

pub fn has_happened() -> bool {
    FIRST.lock().is_some()
}

pub fn take() -> Option<Failure> {
    FIRST.lock().take().map(|(failure, _)| failure)
}

/// The message of one of spar's own exceptions, and the traceback of any other.
pub fn describe(py: Python<'_>, error: &PyErr) -> String {
    let describe = || {
        py.import("sparzero.errors")?
            .call_method1("describe", (error.clone_ref(py).into_value(py),))?
            .extract()
    };
    describe().unwrap_or_else(|_: PyErr| error.to_string())
}

/// Runs a part of the library, and turns whatever goes wrong in it into an exception.
pub fn raising<T>(py: Python<'_>, work: impl FnOnce() -> anyhow::Result<T>) -> PyResult<T> {
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    // Work that has gone well must leave another thread's failure to that thread.
    let has_gone_well = matches!(result, Ok(Ok(_)));
    let failure = FIRST.lock().take_if(|(_, failed)| !has_gone_well || *failed == thread::current().id());
    match failure.map(|(failure, _)| failure) {
        // Such as KeyboardInterrupt.
        Some(Failure { cause: Some(cause), .. }) if !cause.is_instance_of::<PyException>(py) => Err(cause),
        Some(Failure { message, .. }) => Err(CodeError::new_err(message)),
        None => match result {
            Ok(result) => result.map_err(|error| SparError::new_err(format!("{error:#}"))),
            Err(panic) => panic::resume_unwind(panic),
        },
    }
}
