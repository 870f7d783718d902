//! Calling Python from spar's own threads.

use pyo3::{ffi, prelude::*};

use crate::interpreter;

/// Python's record of a thread. Without a lasting one, each call would make and destroy its own, which takes several
/// times as long as a move of a simple game.
struct ThreadState(Option<(ffi::PyGILState_STATE, *mut ffi::PyThreadState)>);

#[allow(unsafe_code, reason = "PyO3 keeps a thread's state only while it holds the interpreter's lock")]
impl ThreadState {
    fn new() -> Self {
        // SAFETY: The interpreter has loaded this library, so it is initialised. A thread that has no state does not
        // hold the lock, and it gives the lock back before this returns.
        unsafe {
            let is_new = ffi::PyGILState_GetThisThreadState().is_null();
            Self(is_new.then(|| (ffi::PyGILState_Ensure(), ffi::PyEval_SaveThread())))
        }
    }
}

#[allow(unsafe_code, reason = "as above")]
impl Drop for ThreadState {
    fn drop(&mut self) {
        // A user's own interpreter may be shutting down by now, and then frees the state itself. That of one of spar's
        // programs never does.
        let Some((lock, state)) = self.0.filter(|_| interpreter::is_program()) else { return };
        // SAFETY: These undo the two calls of `new`, in reverse order and on the same thread.
        unsafe {
            ffi::PyEval_RestoreThread(state);
            ffi::PyGILState_Release(lock);
        }
    }
}

thread_local! {
    static STATE: ThreadState = ThreadState::new();
}

/// Runs `work` with the interpreter's lock.
#[inline]
pub fn attach<T>(work: impl FnOnce(Python<'_>) -> T) -> T {
    STATE.with(|_| ());
    Python::attach(work)
}
