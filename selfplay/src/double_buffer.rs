//! Double buffering: a thread searches one half of its game slots while the other half's leaves are at the server.

use std::{
    ops::Range,
    thread::{self, Scope},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender};
use spar_engine::{Driver, GameSlots, LeafCounts, Leaves};
use spar_model::Inference;

/// Half of a driver's slots, and the inference thread that waits for their outputs. The thread ends when this is dropped.
struct Half {
    slots: Range<usize>,
    requests: Sender<Leaves>,
    replies: Receiver<Result<Leaves>>,
    in_flight: bool,
}

impl Half {
    fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        slots: Range<usize>,
        mut inference: Box<dyn Inference>,
    ) -> Result<Self> {
        let (requests, inbox) = crossbeam_channel::bounded::<Leaves>(1);
        let (outbox, replies) = crossbeam_channel::bounded(1);
        thread::Builder::new().name("inference".into()).spawn_scoped(scope, move || {
            for mut leaves in inbox {
                let evaluated = leaves.evaluate(&mut *inference);
                if outbox.send(evaluated.map(|()| leaves)).is_err() {
                    break;
                }
            }
        })?;
        Ok(Self { slots, requests, replies, in_flight: false })
    }
}

pub(crate) struct DoubleBuffer {
    /// The half that was searched last comes first.
    halves: [Half; 2],
}

impl DoubleBuffer {
    /// Divides `slots` between the halves, and gives each an inference thread.
    pub fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        slots: usize,
        new_inference: impl Fn() -> Box<dyn Inference>,
    ) -> Result<Self> {
        let lower = Half::start(scope, 0..slots / 2, new_inference())?;
        let upper = Half::start(scope, slots / 2..slots, new_inference())?;
        Ok(Self { halves: [lower, upper] })
    }

    /// Switches to the other half: waits for its outputs, backs them up, and sends its next leaves off. Also returns how
    /// long it waited.
    pub fn round(
        &mut self,
        driver: &mut Driver,
        games: &mut impl GameSlots,
    ) -> Result<(LeafCounts, Duration)> {
        const GONE: &str = "an inference thread has stopped";
        self.halves.swap(0, 1);
        let half = &mut self.halves[0];
        let start = Instant::now();
        let mut leaves = if half.in_flight { half.replies.recv().context(GONE)?? } else { Leaves::default() };
        let waited = start.elapsed();
        let counts = driver.deliver(&mut leaves);
        driver.gather(half.slots.clone(), games, &mut leaves);
        half.requests.send(leaves).ok().context(GONE)?;
        half.in_flight = true;
        Ok((counts, waited))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;

    use spar_api::{Generation, ModelRef, WorkerId};
    use spar_config::Config;
    use spar_encoding::{Batch, NetworkOutputs};
    use spar_model::{Backend, FileHash, NullBackend};
    use spar_search::Registry;

    use super::*;
    use crate::TrainingGames;

    /// Plays rounds until ten games have finished.
    fn play(slots: usize, inference: impl Fn() -> Box<dyn Inference>) -> Result<()> {
        let mut config = Config::default();
        let game = Registry::builtin().get("reversi6").unwrap();
        config.selfplay.games_per_thread = slots;
        let numbers = AtomicU32::new(0);
        let model = ModelRef { generation: Generation(0), hash: FileHash::of(b"") };
        let mut games = TrainingGames::new(&config, &game, WorkerId(0), &numbers, model);
        let mut driver = Driver::with_cache(&game, slots, 1000);
        thread::scope(|scope| {
            let mut buffer = DoubleBuffer::start(scope, slots, inference)?;
            while games.finished.len() < 10 {
                buffer.round(&mut driver, &mut games)?;
            }
            for played in &games.finished {
                played.record.replay(&game.rules, |_, _| ())?;
            }
            Ok(())
        })
    }

    /// Evaluates its first batch only once the other half's is in flight too, and fails after `left` batches.
    struct Rendezvous {
        barrier: Option<std::sync::Arc<std::sync::Barrier>>,
        left: usize,
    }

    impl Inference for Rendezvous {
        fn evaluate(&mut self, _: FileHash, batch: &Batch, outputs: &mut NetworkOutputs) -> Result<()> {
            if let Some(barrier) = self.barrier.take() {
                barrier.wait();
            }
            self.left = self.left.checked_sub(1).context("the device fell over")?;
            Ok(NullBackend.evaluate(batch, outputs)?)
        }
    }

    #[test]
    fn two_batches_are_in_flight_at_once_and_a_failure_comes_back() {
        let barrier = std::sync::Arc::new(std::sync::Barrier::new(2));
        let inference = |left| {
            let barrier = &barrier;
            move || Box::new(Rendezvous { barrier: Some(barrier.clone()), left }) as Box<dyn Inference>
        };
        play(7, inference(usize::MAX)).unwrap();
        assert_eq!(play(7, inference(5)).unwrap_err().to_string(), "the device fell over");
    }

    #[test]
    fn one_slot_is_enough() {
        play(1, || Box::new(Rendezvous { barrier: None, left: usize::MAX })).unwrap();
    }
}
