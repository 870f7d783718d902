//! Cuts a slow pass over a batch short when the optimizer is told to stop. A large batch can take hours on a CPU.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use spar_worker::Stop;

/// A pass that ends within this time is worth finishing.
const GRACE: Duration = Duration::from_secs(1);

/// A step was not taken, and has changed no weights.
#[derive(Debug, thiserror::Error)]
#[error("the step was interrupted")]
pub(crate) struct Interrupted;

/// Tells a pass when to give up, and remembers whether one did.
#[derive(Default)]
pub(crate) struct Interruption {
    halt: Stop,
    was_cut_short: AtomicBool,
}

impl Interruption {
    pub fn watch(&mut self, halt: &Stop) {
        self.halt.clone_from(halt);
    }

    /// Starts the clock of a pass, which polls the returned function to learn whether to give up.
    pub fn begin(&self) -> impl Fn() -> bool + Sync {
        let start = Instant::now();
        move || {
            let gives_up = self.halt.is_set() && start.elapsed() > GRACE;
            if gives_up {
                self.was_cut_short.store(true, Ordering::Relaxed);
            }
            gives_up
        }
    }

    /// Fails once a pass has been given up, since its gradient covers only part of the batch.
    pub fn check(&self) -> Result<(), Interrupted> {
        if self.was_cut_short.load(Ordering::Relaxed) { Err(Interrupted) } else { Ok(()) }
    }
}
