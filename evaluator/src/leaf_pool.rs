//! Evaluates one search's leaves on several cores.

use std::{num::NonZero, thread};

use crossbeam_channel::{Receiver, Sender};
use spar_encoding::{Answers, Batch};
use spar_model::{Backend, BackendError, Int8Backend, Model};
use spar_search::{Search, Step};

/// Enough to make the hand-over cheap beside the work.
const LEAVES_PER_THREAD: usize = 8;

/// It travels to a helper and back, so nothing is allocated on the way.
struct Parcel {
    batch: Batch,
    answers: Answers,
}

/// Its thread ends when this is dropped.
struct Helper {
    send: Sender<Parcel>,
    receive: Receiver<Result<Parcel, BackendError>>,
    /// None while it is away.
    parcel: Option<Parcel>,
}

pub(crate) struct LeafPool {
    backend: Box<dyn Backend>,
    parcel: Parcel,
    helpers: Vec<Helper>,
}

impl LeafPool {
    pub fn new(model: &Model, threads: NonZero<usize>) -> Self {
        let parcel = || Parcel { batch: Batch::new(model.shape().geometry), answers: Answers::default() };
        let helper = |_| {
            let ((send, work), (done, receive)) =
                (crossbeam_channel::bounded(1), crossbeam_channel::bounded(1));
            let mut backend = Int8Backend::load(model);
            thread::spawn(move || {
                let evaluate = |mut parcel: Parcel| {
                    backend.evaluate(&parcel.batch, &mut parcel.answers).map(|()| parcel)
                };
                work.iter().map(evaluate).try_for_each(|parcel| done.send(parcel).ok())
            });
            Helper { send, receive, parcel: Some(parcel()) }
        };
        Self {
            backend: Int8Backend::load(model),
            parcel: parcel(),
            helpers: (1..threads.get()).map(helper).collect(),
        }
    }

    /// Takes a batch of leaves and answers them. Returns how many, or None once the search is done.
    ///
    /// Leaves that are pending together cannot learn from one another, so a batch is kept small beside the
    /// `evaluated` so far. On one thread the int8 backend gains nothing from a batch at all.
    pub fn step(&mut self, search: &mut dyn Search, evaluated: usize) -> Result<Option<usize>, BackendError> {
        let threads = 1 + self.helpers.len();
        let width = if threads == 1 { 1 } else { (evaluated / 16).clamp(1, threads * LEAVES_PER_THREAD) };
        let (helping, mut last) = ((width / 2).clamp(1, threads) - 1, Step::Leaf);
        let mut fill = |parcel: &mut Parcel| {
            parcel.batch.clear();
            while last == Step::Leaf && parcel.batch.len() < width / (helping + 1) {
                last = search.next_leaf(&mut parcel.batch);
            }
            parcel.batch.len()
        };
        let (gone, mut leaves) = (|| BackendError("a helper thread has stopped".into()), 0);
        for helper in &mut self.helpers[..helping] {
            let mut parcel = helper.parcel.take().ok_or_else(gone)?;
            leaves += fill(&mut parcel);
            helper.send.send(parcel).map_err(|_| gone())?;
        }
        leaves += fill(&mut self.parcel);
        self.backend.evaluate(&self.parcel.batch, &mut self.parcel.answers)?;
        for helper in &mut self.helpers[..helping] {
            let parcel = helper.parcel.insert(helper.receive.recv().map_err(|_| gone())??);
            parcel.answers.iter().for_each(|answer| search.answer(answer));
        }
        self.parcel.answers.iter().for_each(|answer| search.answer(answer));
        Ok((last != Step::Done).then_some(leaves))
    }
}
