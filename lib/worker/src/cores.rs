//! Divides one machine's cores among the roles that share a process.
//!
//! Self-play uses every core that nobody has borrowed. The optimizer and the evaluator borrow cores while they
//! have work, so the split follows the load and no core is fought over.

use std::{
    num::NonZero,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

/// A number of cores, some of which may be borrowed. Clones share the count.
#[derive(Clone, Debug)]
pub struct Cores {
    total: usize,
    borrowed: Arc<AtomicUsize>,
}

impl Cores {
    /// This many cores, or as many as the process may use.
    pub fn new(total: Option<NonZero<u16>>) -> Self {
        let total = total.map(NonZero::<usize>::from).or_else(|| thread::available_parallelism().ok());
        Self { total: total.map_or(1, NonZero::get), borrowed: Arc::default() }
    }

    /// The number of cores, borrowed or not.
    pub fn total(&self) -> usize {
        self.total
    }

    /// Takes cores from self-play until the guard is dropped.
    pub fn borrow(&self, count: usize) -> impl Drop + use<> {
        struct Loan(Arc<AtomicUsize>, usize);
        impl Drop for Loan {
            fn drop(&mut self) {
                self.0.fetch_sub(self.1, Ordering::Relaxed);
            }
        }
        self.borrowed.fetch_add(count, Ordering::Relaxed);
        Loan(self.borrowed.clone(), count)
    }

    /// Whether self-play's thread number `index` has a core right now.
    pub fn is_free(&self, index: usize) -> bool {
        index + self.borrowed.load(Ordering::Relaxed) < self.total
    }
}
