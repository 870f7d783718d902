//! Divides one machine's cores among the roles that share a process.
//!
//! Self-play uses every core that nobody has borrowed. The optimizer and the evaluator borrow cores while they
//! have work, so the split follows the load. Only self-play's last core is ever shared, with the evaluator.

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
    borrowed_if_spare: Arc<AtomicUsize>,
}

/// Adds to a count of borrowed cores for as long as it lives.
struct Loan {
    borrowed: Arc<AtomicUsize>,
    count: usize,
}

impl Loan {
    fn new(borrowed: &Arc<AtomicUsize>, count: usize) -> Self {
        borrowed.fetch_add(count, Ordering::Relaxed);
        Self { borrowed: borrowed.clone(), count }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.borrowed.fetch_sub(self.count, Ordering::Relaxed);
    }
}

impl Cores {
    /// This many cores, or as many as the process may use.
    pub fn new(total: Option<NonZero<u16>>) -> Self {
        let total = total.map(NonZero::<usize>::from).or_else(|| thread::available_parallelism().ok());
        Self {
            total: total.map_or(1, NonZero::get),
            borrowed: Arc::default(),
            borrowed_if_spare: Arc::default(),
        }
    }

    /// The number of cores, borrowed or not.
    pub fn total(&self) -> usize {
        self.total
    }

    /// Takes cores from self-play, even its last, until the guard is dropped.
    pub fn borrow(&self, count: usize) -> impl Drop + use<> {
        Loan::new(&self.borrowed, count)
    }

    /// Takes one core from self-play until the guard is dropped. While that would be self-play's last, they share it.
    pub fn borrow_spare(&self) -> impl Drop + use<> {
        Loan::new(&self.borrowed_if_spare, 1)
    }

    /// How many of self-play's threads may run right now.
    pub fn free(&self) -> usize {
        let left = self.total.saturating_sub(self.borrowed.load(Ordering::Relaxed));
        let spare = left.saturating_sub(1);
        left - spare.min(self.borrowed_if_spare.load(Ordering::Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_training_can_take_self_plays_last_core() {
        // Each case is the cores, training's loan, the evaluator's loans, and what self-play is left with.
        for (total, training, evaluation, free) in
            [(1, 0, 1, 1), (2, 0, 1, 1), (2, 1, 1, 1), (2, 0, 2, 1), (8, 4, 2, 2), (2, 2, 0, 0), (2, 2, 1, 0)]
        {
            let cores = Cores::new(NonZero::new(total));
            let spare_loans: Vec<_> = (0..evaluation).map(|_| cores.borrow_spare()).collect();
            let loan = cores.borrow(training);
            assert_eq!(cores.free(), free, "{total} {training} {evaluation}");
            drop((loan, spare_loans));
            assert_eq!(cores.free(), cores.total());
        }
    }
}
