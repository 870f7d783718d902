//! What SIGINT and SIGTERM do: ask the process to save and stop, and end it if it does not.

use std::{
    env, io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use parking_lot::RwLock;
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    flag, low_level,
};

use crate::Stop;

/// Wrappers such as `make` and `timeout` pass a signal on, so that it arrives twice within this time.
const REPEAT_TIME: Duration = Duration::from_millis(300);
/// A stop that takes longer than this is worth explaining.
const NOTICE_TIME: Duration = Duration::from_secs(2);
/// The process ends this long after a signal, since some work, such as a step in libtorch, cannot be interrupted.
/// That is safe, because a run survives a crash at any moment.
const DEADLINE: Duration = Duration::from_secs(20);
/// What a shell reports for a program that SIGINT has ended.
const INTERRUPTED_STATUS: i32 = 128 + SIGINT;

/// Held for reading by each upload of unsaved work.
static UPLOADS: RwLock<()> = RwLock::new(());

/// Puts the deadline off for as long as the result is kept. The client's own timeout ends an upload that hangs.
pub fn hold_deadline() -> impl Sized {
    UPLOADS.read()
}

/// A flag that SIGINT and SIGTERM set. After that, a further SIGINT ends the process at once, and so does a deadline.
pub fn stop_on_signals() -> io::Result<Stop> {
    let signalled = Stop::default();
    let is_stopping = Arc::new(AtomicBool::new(false));
    flag::register_conditional_shutdown(SIGINT, INTERRUPTED_STATUS, is_stopping.clone())?;
    // torchrun passes a hang-up on to its ranks. Anywhere else, catching it would defeat nohup.
    let hang_up = env::var_os("TORCHELASTIC_RUN_ID").map(|_| SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
        flag::register(signal, signalled.flag.clone())?;
    }
    // A child, so that a program which sets the flag itself starts no deadline.
    let stop = signalled.child();
    thread::Builder::new()
        .name("signals".into())
        .spawn(move || enforce_deadline(&signalled, &is_stopping))?;
    Ok(stop)
}

/// Waits for a signal, and ends the process if it is still running at the deadline.
fn enforce_deadline(signalled: &Stop, is_stopping: &AtomicBool) {
    signalled.sleep(Duration::MAX);
    thread::sleep(REPEAT_TIME);
    is_stopping.store(true, Ordering::SeqCst);
    thread::sleep(NOTICE_TIME - REPEAT_TIME);
    tracing::info!("stopping; Ctrl-C ends it at once, and loses only what has not been saved");
    thread::sleep(DEADLINE - NOTICE_TIME);
    if UPLOADS.try_write().is_none() {
        drop(UPLOADS.write());
        thread::sleep(NOTICE_TIME);
    }
    tracing::error!(
        "still at work {} seconds after the signal, so it ends here; a run resumes from its last checkpoint",
        DEADLINE.as_secs()
    );
    // Exit handlers would tear libtorch down under the threads that still use it.
    low_level::exit(1);
}
