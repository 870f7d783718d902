//! Notices a call to a game's rules that does not return.
//!
//! It first raises an exception in that call, which gives the user a traceback and stops the run in order. Code that
//! is stuck outside Python never sees the exception, so a program then reports the call and ends.

use std::{
    os::raw::c_long,
    sync::{Arc, Once, Weak},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use pyo3::{ffi, prelude::*};
use spar_worker::process;

use crate::{
    game::{Game, Line},
    interpreter, threads,
};

pyo3::import_exception!(sparzero.errors, RulesTimeout);

/// Time is counted in ticks, and not by the clock, so that a process which was suspended is not taken for hung.
const TICK: Duration = Duration::from_millis(250);
/// How long a call has to answer the exception.
const GRACE_TICKS: u32 = 12;

/// A call in progress.
struct Call {
    game: &'static Game,
    line: Line,
    ticks: u32,
}

/// What one thread is doing.
struct Watch {
    /// Python's name for the thread.
    thread: c_long,
    call: Mutex<Option<Call>>,
}

static WATCHES: Mutex<Vec<Weak<Watch>>> = Mutex::new(Vec::new());

thread_local! {
    static WATCH: Arc<Watch> = Watch::register();
}

impl Watch {
    #[allow(unsafe_code, reason = "PyO3 has no safe form of this")]
    fn register() -> Arc<Self> {
        static PATROL: Once = Once::new();
        PATROL.call_once(|| drop(thread::Builder::new().name("watchdog".into()).spawn(patrol)));
        // SAFETY: It only reads the calling thread's id.
        let thread = unsafe { ffi::PyThread_get_thread_ident() } as c_long;
        let watch = Arc::new(Self { thread, call: Mutex::new(None) });
        WATCHES.lock().push(Arc::downgrade(&watch));
        watch
    }

    /// Raises the exception in the thread, if it is still in the call that took too long.
    #[allow(unsafe_code, reason = "PyO3 has no safe form of this")]
    fn interrupt(&self, py: Python<'_>) {
        let exception = py.get_type::<RulesTimeout>();
        if self.call.lock().as_ref().is_some_and(|call| call.ticks >= call.allowed_ticks()) {
            // SAFETY: This thread holds the interpreter's lock, and the pointer is to a live exception class.
            unsafe { ffi::PyThreadState_SetAsyncExc(self.thread as _, exception.as_ptr()) };
        }
    }
}

impl Call {
    fn allowed_ticks(&self) -> u32 {
        // The first tick may come at once.
        ((self.game.facts.timeout / TICK.as_secs_f64()).ceil() as u32).saturating_add(1)
    }
}

/// Watches the calling thread until it is dropped.
pub struct Guard(Option<Call>);

/// `line` leads to the position that the rules are asked about. Call it with the interpreter's lock, so that the wait
/// for that does not count.
#[inline]
pub fn watch(game: &'static Game, line: &Line) -> Guard {
    let call = Call { game, line: line.clone(), ticks: 0 };
    Guard(WATCH.with(|watch| watch.call.lock().replace(call)))
}

impl Drop for Guard {
    #[inline]
    fn drop(&mut self) {
        WATCH.with(|watch| *watch.call.lock() = self.0.take());
    }
}

fn patrol() {
    loop {
        thread::sleep(TICK);
        let mut watches = WATCHES.lock();
        watches.retain(|watch| watch.strong_count() > 0);
        watches.iter().filter_map(Weak::upgrade).for_each(|watch| tick(&watch));
    }
}

fn tick(watch: &Arc<Watch>) {
    let mut call = watch.call.lock();
    let Some(call) = call.as_mut() else { return };
    call.ticks = call.ticks.saturating_add(1);
    if call.ticks == call.allowed_ticks() {
        // The stuck code may hold the interpreter's lock for ever.
        let watch = watch.clone();
        thread::spawn(move || threads::attach(|py| watch.interrupt(py)));
    }
    if call.ticks.saturating_sub(GRACE_TICKS) > call.allowed_ticks() && interpreter::is_program() {
        let message = call.game.failure_message(&call.game.timeout_problem(), &call.line);
        process::exit_code(Err(anyhow::anyhow!(message)));
        process::exit_at_once(1);
    }
}
