//! Merges the leaves of searches on many threads into one batch for each model.
//!
//! A batch goes out once every active search has sent its leaves. So batches are as large as they can be
//! without a timer, and a game that is waiting for a solver or an outside engine holds nobody up.

use std::{io, sync::Arc, thread};

use crossbeam_channel::{Receiver, Sender};
use spar_encoding::{Batch, NetworkOutputs};
use spar_model::{BackendError, HashedModel, ModelRunner};

struct Request {
    model: HashedModel,
    batch: Batch,
    reply: Sender<Result<NetworkOutputs, BackendError>>,
}

enum Message {
    SearchBegins,
    SearchEnds,
    Evaluate(Request),
}

/// A handle on the inference thread, which owns the runner. The thread ends when the last clone is dropped.
#[derive(Clone)]
pub struct LeafBatcher {
    messages: Sender<Message>,
    /// Declared after `messages`, so that the channel is closed, and the thread is ending, when this joins it.
    _thread: Arc<JoinOnDrop>,
}

/// A detached thread could still be freeing GPU memory while the process exits, which can abort the process.
struct JoinOnDrop(Option<thread::JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            let _ = thread.join();
        }
    }
}

/// Marks a search as active: until this is dropped, each batch waits for that search's leaves.
pub(super) struct ActiveSearch(Sender<Message>);

impl Drop for ActiveSearch {
    fn drop(&mut self) {
        let _ = self.0.send(Message::SearchEnds);
    }
}

impl LeafBatcher {
    /// Starts the inference thread, and calls `new_runner` on it.
    pub fn start<Runner: ModelRunner>(
        new_runner: impl FnOnce() -> Runner + Send + 'static,
    ) -> io::Result<Self> {
        let (messages, inbox) = crossbeam_channel::unbounded();
        let thread =
            thread::Builder::new().name("leaves".into()).spawn(move || serve(&inbox, &mut new_runner()))?;
        Ok(Self { messages, _thread: Arc::new(JoinOnDrop(Some(thread))) })
    }

    /// Runs a model once at each power of two up to `max_leaves`. A GPU checks and tunes itself at first use, which must not
    /// happen on a game's clock.
    pub(super) fn warm_up(&self, model: &HashedModel, max_leaves: usize) {
        let _active = self.begin_search();
        for size in (0..=max_leaves.ilog2()).map(|power| 1 << power) {
            // The first search meets the same error, and can report it.
            if self.evaluate(model, &spar_model::probe(model.model.shape().geometry, size)).is_err() {
                return;
            }
        }
    }

    pub(super) fn begin_search(&self) -> ActiveSearch {
        // If the thread has stopped, evaluating says so.
        let _ = self.messages.send(Message::SearchBegins);
        ActiveSearch(self.messages.clone())
    }

    /// Blocks until every other active search has sent leaves too, or has ended.
    pub(super) fn evaluate(
        &self,
        model: &HashedModel,
        batch: &Batch,
    ) -> Result<NetworkOutputs, BackendError> {
        let gone = || BackendError("the thread that runs the network has stopped".into());
        let (reply, replied) = crossbeam_channel::bounded(1);
        let request = Request { model: model.clone(), batch: batch.clone(), reply };
        self.messages.send(Message::Evaluate(request)).map_err(|_| gone())?;
        replied.recv().map_err(|_| gone())?
    }
}

fn serve(inbox: &Receiver<Message>, runner: &mut dyn ModelRunner) {
    let mut searches = 0;
    let mut waiting = Vec::new();
    for message in inbox {
        match message {
            Message::SearchBegins => searches += 1,
            Message::SearchEnds => searches -= 1,
            Message::Evaluate(request) => waiting.push(request),
        }
        // A search that was between two moves may have begun again by now.
        if waiting.len() < searches || !inbox.is_empty() {
            continue;
        }
        waiting.sort_by_key(|request| request.model.hash.prefix());
        for requests in waiting.chunk_by(|a, b| a.model.hash == b.model.hash) {
            evaluate_together(requests, runner);
        }
        waiting.clear();
    }
}

/// Evaluates requests for one model as one batch, and replies to each.
fn evaluate_together(requests: &[Request], runner: &mut dyn ModelRunner) {
    let model = &requests[0].model;
    let mut merged = Batch::new(requests[0].batch.geometry());
    for position in requests.iter().flat_map(|request| request.batch.iter()) {
        merged.push(position);
    }
    let mut outputs = NetworkOutputs::default();
    let mut outcome = runner.evaluate(model, &merged, &mut outputs);
    if outcome.is_ok() && !outputs.is_finite() {
        outcome = Err(BackendError(format!("model {} gives outputs that are not finite", model.hash)));
    }
    let mut unsent = outputs.iter();
    for request in requests {
        let mut own = NetworkOutputs::default();
        for output in unsent.by_ref().take(request.batch.len()) {
            own.push_values(output.values(), output.logits.iter().copied());
        }
        let _ = request.reply.send(outcome.clone().map(|()| own));
    }
}

#[cfg(test)]
mod tests {
    use spar_encoding::Geometry;
    use spar_model::{Model, Shape};

    use super::*;

    const GEOMETRY: Geometry = Geometry::placement(3, 3, 1);

    /// Reports each batch's size, and gives each position's plane as its value.
    struct Echo(Sender<usize>);

    impl ModelRunner for Echo {
        fn evaluate(
            &mut self,
            _: &HashedModel,
            batch: &Batch,
            outputs: &mut NetworkOutputs,
        ) -> Result<(), BackendError> {
            self.0.send(batch.len()).unwrap();
            for position in batch.iter() {
                outputs.push(position.planes[0] as f32, [0.0]);
            }
            Ok(())
        }
    }

    #[test]
    fn searches_share_a_batch_for_each_model_and_one_that_ends_holds_nobody_up() {
        let (report, sizes) = crossbeam_channel::unbounded();
        let batcher = LeafBatcher::start(|| Echo(report)).unwrap();
        let shape = Shape::resnet(GEOMETRY, 1, 16, 1);
        let models = [0, 1].map(|seed| HashedModel::from(Arc::new(Model::random("test", shape, seed))));
        let searches: Vec<_> = (0..6).map(|_| batcher.begin_search()).collect();
        thread::scope(|scope| {
            // Search n evaluates n leaves, one after another.
            for (number, search) in searches.into_iter().enumerate() {
                let batcher = &batcher;
                let model = &models[number % 2];
                scope.spawn(move || {
                    let _search = search;
                    let leaf = Batch::from_words(GEOMETRY, vec![number as u64, 1]).unwrap();
                    for _ in 0..number {
                        assert_eq!(batcher.evaluate(model, &leaf).unwrap().get(0).value, number as f32);
                    }
                });
            }
        });
        let mut sizes: Vec<usize> = sizes.try_iter().collect();
        sizes.sort_unstable();
        assert_eq!(sizes, [1, 1, 1, 1, 2, 2, 2, 2, 3]);
    }
}
