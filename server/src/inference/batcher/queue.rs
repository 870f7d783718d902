//! The requests that wait for a lane. They stay here until one runs them, so no lane idles while another has a backlog.

use std::{collections::VecDeque, ops::Range, sync::Arc, time::Instant};

use parking_lot::{Condvar, Mutex};
use spar_encoding::{Batch, NetworkOutputs};
use spar_model::HashedModel;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::error::Result;

pub(super) struct Request {
    pub model: HashedModel,
    pub batch: Batch,
    pub reply: oneshot::Sender<Result<Reply>>,
    pub queued: Instant,
    /// Its room in the queue, given back when it is dropped.
    pub room: OwnedSemaphorePermit,
}

/// A request's part of the outputs of a merged batch.
pub(super) struct Reply {
    pub outputs: Arc<NetworkOutputs>,
    pub positions: Range<usize>,
}

#[derive(Default)]
struct State {
    /// The evaluator's. They are served first, so that self-play can never starve it.
    urgent: VecDeque<Request>,
    ordinary: VecDeque<Request>,
    /// For each device, how many of its lanes are running a batch.
    lanes_at_work: Vec<usize>,
    is_closed: bool,
}

impl State {
    /// A device's second lane only hides the gaps between batches, so a device that is wholly idle goes first.
    fn is_turn_of(&self, device: usize) -> bool {
        self.lanes_at_work[device] == 0 || !self.lanes_at_work.contains(&0)
    }

    /// The oldest request, with the next ones for the same model for as long as they fit.
    fn take_batch(&mut self, max_batch: usize) -> Option<Vec<Request>> {
        let first = self.urgent.pop_front().or_else(|| self.ordinary.pop_front())?;
        let hash = first.model.hash;
        let mut size = first.batch.len();
        let mut merged = vec![first];
        for queue in [&mut self.urgent, &mut self.ordinary] {
            let mut index = 0;
            while size < max_batch && index < queue.len() {
                if queue[index].model.hash != hash {
                    index += 1;
                    continue;
                }
                if size + queue[index].batch.len() > max_batch {
                    break;
                }
                size += queue[index].batch.len();
                merged.extend(queue.remove(index));
            }
        }
        Some(merged)
    }

    fn is_empty(&self) -> bool {
        self.urgent.is_empty() && self.ordinary.is_empty()
    }
}

pub(super) struct Queue {
    state: Mutex<State>,
    /// One for each device, on which its idle lanes wait.
    wakers: Vec<Condvar>,
}

impl Queue {
    pub fn new(devices: usize) -> Self {
        let state = State { lanes_at_work: vec![0; devices], ..State::default() };
        Self { state: Mutex::new(state), wakers: (0..devices).map(|_| Condvar::new()).collect() }
    }

    /// After the queue has closed, the request is dropped.
    pub fn push(&self, request: Request, is_urgent: bool) {
        let mut state = self.state.lock();
        if state.is_closed {
            return;
        }
        let queue = if is_urgent { &mut state.urgent } else { &mut state.ordinary };
        queue.push_back(request);
        self.wake_next(&state);
    }

    /// Waits for a batch for a lane of `device`, which must then call [`finish`](Self::finish). None once closed.
    pub fn take(&self, device: usize, max_batch: usize) -> Option<Vec<Request>> {
        let mut state = self.state.lock();
        while !state.is_closed {
            if state.is_turn_of(device)
                && let Some(requests) = state.take_batch(max_batch)
            {
                state.lanes_at_work[device] += 1;
                self.wake_next(&state);
                return Some(requests);
            }
            self.wake_next(&state);
            self.wakers[device].wait(&mut state);
        }
        None
    }

    pub fn finish(&self, device: usize) {
        self.state.lock().lanes_at_work[device] -= 1;
    }

    /// Ends the lanes, and drops what they have not begun.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        state.urgent.clear();
        state.ordinary.clear();
        for waker in &self.wakers {
            waker.notify_all();
        }
    }

    /// If anything waits, wakes one lane whose turn it is.
    fn wake_next(&self, state: &State) {
        if state.is_empty() {
            return;
        }
        for (device, waker) in self.wakers.iter().enumerate() {
            if state.is_turn_of(device) && waker.notify_one() {
                return;
            }
        }
    }
}
