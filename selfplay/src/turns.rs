//! Round-robin scheduling of self-play's threads on the cores that other roles have not borrowed.
//!
//! Each thread has its own games in progress. One that stayed parked would finish them long after they began, so the
//! threads take turns.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};
use spar_worker::{Cores, Stop};

/// Long enough that handing a core over costs next to nothing, and short beside the time between generations.
pub(crate) const TIME_SLICE: Duration = Duration::from_millis(100);
/// Nothing signals that a loan has ended, so waiting threads poll.
pub(crate) const POLL: Duration = Duration::from_millis(3);

#[derive(Default)]
struct RunQueue {
    running: usize,
    /// The indices of the threads that want a core, longest waiting first.
    waiting: VecDeque<usize>,
}

impl RunQueue {
    /// Lets a waiting thread run if, of `cores`, there is one for it and for each thread ahead of it.
    fn try_to_start(&mut self, thread: usize, cores: usize) -> bool {
        let unused = cores.saturating_sub(self.running);
        let Some(place) = self.waiting.iter().take(unused).position(|&other| other == thread) else {
            return false;
        };
        self.waiting.remove(place);
        self.running += 1;
        true
    }
}

/// Shared by the threads of one worker.
pub(crate) struct Turns<'a> {
    cores: &'a Cores,
    queue: Mutex<RunQueue>,
    turn_ended: Condvar,
}

impl<'a> Turns<'a> {
    pub fn new(cores: &'a Cores) -> Self {
        Self { cores, queue: Mutex::default(), turn_ended: Condvar::new() }
    }

    /// Waits for a core, behind the threads that are waiting already. None once `halt` is set.
    pub fn wait(&self, thread: usize, halt: &Stop) -> Option<Turn<'_>> {
        let mut queue = self.queue.lock();
        queue.waiting.push_back(thread);
        while !halt.is_set() {
            if queue.try_to_start(thread, self.cores.free()) {
                return Some(Turn { turns: self, start: Instant::now() });
            }
            self.turn_ended.wait_for(&mut queue, POLL);
        }
        queue.waiting.retain(|&other| other != thread);
        None
    }
}

/// The use of one core, until this is dropped.
pub(crate) struct Turn<'a> {
    turns: &'a Turns<'a>,
    start: Instant,
}

impl Turn<'_> {
    /// Whether its time slice has passed, or another role has borrowed a core that is in use.
    pub fn is_over(&self) -> bool {
        self.start.elapsed() >= TIME_SLICE || self.turns.queue.lock().running > self.turns.cores.free()
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.turns.queue.lock().running -= 1;
        self.turns.turn_ended.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::{num::NonZero, thread};

    use super::*;

    #[test]
    fn threads_that_share_the_one_free_core_run_in_rotation() {
        let cores = Cores::new(NonZero::new(3));
        let turns = Turns::new(&cores);
        let _training = cores.borrow(2);
        let halt = Stop::default();
        let order = Mutex::new(Vec::new());
        let take_turns = |index| {
            while let Some(_turn) = turns.wait(index, &halt) {
                while turns.queue.lock().waiting.len() < 2 {
                    thread::yield_now();
                }
                let mut order = order.lock();
                order.push(index);
                if order.len() == 9 {
                    halt.set();
                }
            }
        };
        thread::scope(|scope| {
            for index in 0..3 {
                scope.spawn(move || take_turns(index));
            }
        });
        let mut order = order.into_inner();
        assert_eq!(order, order[..3].repeat(3));
        order.sort_unstable();
        assert_eq!(order, [0, 0, 0, 1, 1, 1, 2, 2, 2]);
    }

    #[test]
    fn a_loan_ends_a_turn_and_no_other_begins() {
        let cores = Cores::new(NonZero::new(1));
        let turns = Turns::new(&cores);
        let turn = turns.wait(0, &Stop::default()).unwrap();
        let _training = cores.borrow(1);
        assert!(turn.is_over());
        drop(turn);
        let mut queue = turns.queue.lock();
        queue.waiting.push_back(0);
        assert!(!queue.try_to_start(0, cores.free()));
    }
}
