//! A file that shows a process to be in touch with its run, for health checks of roles that have no port.

use std::{
    env,
    fs::File,
    time::{Duration, Instant, SystemTime},
};

use parking_lot::Mutex;

/// Touches `$SPAR_HEALTH_FILE`, if that is set, and at most once a second.
pub fn note_contact() {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST.lock();
    if last.is_some_and(|last| last.elapsed() < Duration::from_secs(1)) {
        return;
    }
    let is_first = last.is_none();
    *last = Some(Instant::now());
    let Some(path) = env::var_os("SPAR_HEALTH_FILE") else { return };
    let file = File::options().create(true).append(true).open(&path);
    match file.and_then(|file| file.set_modified(SystemTime::now())) {
        Err(error) if is_first => tracing::warn!("cannot touch {}: {error}", path.display()),
        _ => {}
    }
}
