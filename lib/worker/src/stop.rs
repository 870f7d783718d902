//! A request to stop that threads can poll or sleep on.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

/// A flag that is set once. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    pub(crate) flag: Arc<AtomicBool>,
    parent: Option<Arc<Self>>,
}

impl Stop {
    /// A flag that is also set whenever this one is, but that can be set by itself.
    pub fn child(&self) -> Self {
        Self { flag: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }

    /// Asks everyone who watches this flag to stop.
    pub fn set(&self) {
        self.flag.store(true, Ordering::SeqCst);
    }

    /// Whether to stop.
    pub fn is_set(&self) -> bool {
        self.flag.load(Ordering::SeqCst) || self.parent.as_deref().is_some_and(Self::is_set)
    }

    /// Sets the flag when the returned guard is dropped, even by a panic.
    pub fn on_drop(&self) -> impl Drop + use<> {
        struct Guard(Stop);
        impl Drop for Guard {
            fn drop(&mut self) {
                self.0.set();
            }
        }
        Guard(self.clone())
    }

    /// Sleeps for `duration`, or until the flag is set. Returns whether it is set.
    pub fn sleep(&self, duration: Duration) -> bool {
        // A signal handler may only store to an atomic, so sleepers poll.
        const POLL: Duration = Duration::from_millis(20);
        let start = Instant::now();
        while !self.is_set() {
            let Some(left) = duration.checked_sub(start.elapsed()) else { return false };
            thread::sleep(left.min(POLL));
        }
        true
    }
}
