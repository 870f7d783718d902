//! Merges the workers' requests into batches for the device.
//!
//! A *lane* is a thread that waits for a request, takes whatever else is queued for the same model, runs the
//! lot, and splits the result. There is no timer: batches grow by themselves while the device is busy.

mod queue;

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use spar_api::{ApiError, ErrorCode, frames};
use spar_encoding::{Batch, NetworkOutputs};
use spar_model::{HashedModel, ModelRunner};
use tokio::sync::{Semaphore, oneshot};

use self::queue::{Queue, Reply, Request};
use crate::{
    error::{HttpError, Result},
    inference::{gpu, meter::Meter, runners::NewRunner},
};

/// A device, and how the batcher is to feed it.
#[derive(Clone)]
pub(crate) struct DevicePlan {
    pub lanes: usize,
    /// Merging stops at this many positions. A single larger request still runs whole.
    pub max_batch: usize,
    pub new_runner: NewRunner,
    pub meter: Arc<Meter>,
}

/// The lanes end when this is dropped.
pub(crate) struct Batcher {
    queue: Arc<Queue>,
    /// The evaluator has room of its own, so self-play can never crowd it out.
    urgent_room: Arc<Semaphore>,
    ordinary_room: Arc<Semaphore>,
    lanes: Vec<thread::JoinHandle<()>>,
}

/// A lane that frees a GPU's memory while the process exits can abort it. One that hangs is left behind.
impl Drop for Batcher {
    fn drop(&mut self) {
        const PATIENCE: Duration = Duration::from_secs(10);
        self.queue.close();
        let start = Instant::now();
        while !self.lanes.iter().all(thread::JoinHandle::is_finished) && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(1));
        }
        // Joining also waits for libtorch's thread-local destructors.
        for lane in self.lanes.drain(..).filter(thread::JoinHandle::is_finished) {
            let _ = lane.join();
        }
    }
}

impl Batcher {
    /// At most `max_queue` urgent positions wait, and as many others.
    pub fn start(devices: Vec<DevicePlan>, max_queue: usize) -> std::io::Result<Self> {
        let mut batcher = Self {
            queue: Arc::new(Queue::new(devices.len())),
            urgent_room: Arc::new(Semaphore::new(max_queue)),
            ordinary_room: Arc::new(Semaphore::new(max_queue)),
            lanes: Vec::new(),
        };
        for (device, plan) in devices.iter().enumerate() {
            for _ in 0..plan.lanes {
                let lane = Lane { queue: batcher.queue.clone(), device, plan: plan.clone() };
                let thread = thread::Builder::new().name(format!("lane-{}", batcher.lanes.len()));
                batcher.lanes.push(thread.spawn(move || lane.run())?);
            }
        }
        Ok(batcher)
    }

    /// Queues a batch at once, or refuses it if the queue is full. The future gives the frame of outputs.
    pub fn submit(
        &self,
        model: HashedModel,
        batch: Batch,
        is_urgent: bool,
    ) -> Result<impl Future<Output = Result<Vec<u8>>> + use<>> {
        let all_room = if is_urgent { &self.urgent_room } else { &self.ordinary_room };
        let room = all_room.clone().try_acquire_many_owned(batch.len() as u32);
        let room = room.map_err(|_| HttpError::new(ErrorCode::Overloaded, "the inference queue is full"))?;
        let (reply, answered) = oneshot::channel();
        self.queue.push(Request { model, batch, reply, queued: Instant::now(), room }, is_urgent);
        Ok(async move {
            let reply =
                answered.await.map_err(|_| HttpError::internal("the inference threads have stopped"))?;
            // Encoded here and not by the lane, whose GPU would be idle meanwhile.
            let Reply { outputs, positions } = reply?;
            Ok(frames::encode_outputs(positions.map(|index| outputs.get(index))))
        })
    }
}

struct Lane {
    queue: Arc<Queue>,
    device: usize,
    plan: DevicePlan,
}

/// Without the lane its requests would never be answered, while the server went on looking healthy.
impl Drop for Lane {
    fn drop(&mut self) {
        if thread::panicking() {
            tracing::error!("an inference thread has panicked, so the server exits");
            gpu::exit_at_once(1);
        }
    }
}

impl Lane {
    fn run(self) {
        let mut runner = (self.plan.new_runner)();
        while let Some(mut requests) = self.queue.take(self.device, self.plan.max_batch) {
            // A worker that has given up will ask again, and working for it twice would keep a long queue long.
            requests.retain(|request| !request.reply.is_closed());
            let outcome = self.evaluate(&mut *runner, &requests).map(Arc::new);
            self.queue.finish(self.device);
            let mut start = 0;
            for Request { batch, reply, room, .. } in requests {
                drop(room);
                let positions = start..start + batch.len();
                start = positions.end;
                // The worker may have gone, which is its own business.
                let _ = reply.send(outcome.clone().map(|outputs| Reply { outputs, positions }));
            }
        }
    }

    fn evaluate(&self, runner: &mut dyn ModelRunner, requests: &[Request]) -> Result<NetworkOutputs> {
        let mut outputs = NetworkOutputs::default();
        let Some(Request { model, batch: first, .. }) = requests.first() else { return Ok(outputs) };
        let mut merged = Batch::new(first.geometry());
        if requests.len() > 1 {
            requests
                .iter()
                .flat_map(|request| request.batch.iter())
                .for_each(|position| merged.push(position));
        }
        let batch = if requests.len() > 1 { &merged } else { first };

        let meter = &self.plan.meter;
        let waits = requests.iter().map(|request| (request.batch.len(), request.queued.elapsed()));
        meter.count_batch(waits, self.plan.max_batch);
        meter.time(|| runner.evaluate(model, batch, &mut outputs)).map_err(HttpError::internal)?;
        if let Some(seconds) = runner.best_seconds_per_position(model.model.shape()) {
            meter.count_useful_seconds(seconds * batch.len() as f64);
        }
        if !outputs.is_finite() {
            return Err(HttpError(ApiError::not_finite(model.hash)));
        }
        Ok(outputs)
    }
}

#[cfg(test)]
mod tests {
    use crossbeam_channel::{Receiver, Sender};
    use spar_encoding::Geometry;
    use spar_model::{Backend, BackendError, FileHash, Model, Shape};

    use super::*;
    use crate::inference::runners::{BackendCache, LOADED_MODELS};

    const GEOMETRY: Geometry = Geometry::placement(3, 3, 1);

    /// Reports each batch's device and size, waits for leave to go on, and answers with the position's own plane.
    #[derive(Clone)]
    struct Turnstile {
        device: usize,
        batches: Sender<(usize, usize)>,
        leave: Receiver<()>,
        _alive: Arc<()>,
    }

    impl Backend for Turnstile {
        fn evaluate(
            &mut self,
            batch: &Batch,
            outputs: &mut NetworkOutputs,
        ) -> std::result::Result<(), BackendError> {
            let _ = self.batches.send((self.device, batch.len()));
            let _ = self.leave.recv();
            outputs.clear();
            batch.iter().for_each(|position| outputs.push(position.planes[0] as f32, [0.0]));
            Ok(())
        }

        fn name(&self) -> String {
            "turnstile".into()
        }
    }

    struct Rig {
        batcher: Batcher,
        batches: Receiver<(usize, usize)>,
        leave: Option<Sender<()>>,
        alive: Arc<()>,
    }

    impl Rig {
        fn new() -> Self {
            Self::with_lanes(&[1])
        }

        /// With so many lanes on each device.
        fn with_lanes(lanes: &[usize]) -> Self {
            let (report, batches) = crossbeam_channel::unbounded();
            let (leave, wait) = crossbeam_channel::unbounded();
            let alive = Arc::new(());
            let plan = |(device, &lanes)| {
                let turnstile =
                    Turnstile { device, batches: report.clone(), leave: wait.clone(), _alive: alive.clone() };
                let turnstile = Arc::new(turnstile);
                let new_runner = move || {
                    let turnstile = turnstile.clone();
                    let load = move |_: &Model| Box::new(Turnstile::clone(&turnstile)) as Box<dyn Backend>;
                    Box::new(BackendCache::new(load)) as Box<dyn ModelRunner>
                };
                DevicePlan {
                    lanes,
                    max_batch: 10,
                    new_runner: Arc::new(new_runner),
                    meter: Arc::new(Meter::of_cores(1)),
                }
            };
            let batcher = Batcher::start(lanes.iter().enumerate().map(plan).collect(), 20).unwrap();
            Self { batcher, batches, leave: Some(leave), alive }
        }

        fn next_size(&self) -> usize {
            self.batches.recv().unwrap().1
        }

        /// Every position carries the request's size, and the future checks that this is what comes back.
        fn submit(&self, model: u32, size: usize, urgent: bool) -> Result<impl Future<Output = ()> + use<>> {
            let shape = Shape::resnet(GEOMETRY, 1, 16, 1);
            let hash = FileHash::of(&model.to_le_bytes());
            let model = HashedModel { hash, model: Arc::new(Model::untrained("test", shape, 0)) };
            let batch = Batch::from_words(GEOMETRY, [size as u64, 1].repeat(size)).unwrap();
            let reply = self.batcher.submit(model, batch.clone(), urgent)?;
            Ok(async move {
                let mut outputs = NetworkOutputs::default();
                frames::decode_outputs(&batch, &reply.await.unwrap(), &mut outputs).unwrap();
                assert!(outputs.iter().all(|answer| answer.value == size as f32));
            })
        }
    }

    #[tokio::test]
    async fn requests_merge_by_model_and_the_gate_goes_first() {
        let mut rig = Rig::new();
        let mut replies = vec![rig.submit(0, 1, false).unwrap()];
        assert_eq!(rig.next_size(), 1);
        for (model, size, urgent) in
            [(0, 2, false), (1, 4, false), (0, 3, false), (0, 6, false), (2, 7, true)]
        {
            replies.push(rig.submit(model, size, urgent).unwrap());
        }
        rig.leave = None;
        for reply in replies {
            reply.await;
        }
        assert_eq!(rig.batches.try_iter().map(|(_, size)| size).collect::<Vec<_>>(), [7, 5, 4, 6]);
    }

    #[tokio::test]
    async fn a_full_queue_refuses_self_play_but_not_the_gate_and_recovers() {
        let mut rig = Rig::new();
        let filling = rig.submit(0, 20, false).unwrap();
        assert_eq!(rig.submit(0, 1, false).err().unwrap().0.code, ErrorCode::Overloaded);
        let gate = rig.submit(1, 5, true).unwrap();
        rig.leave = None;
        filling.await;
        gate.await;
        rig.submit(0, 20, false).unwrap().await;
    }

    #[tokio::test]
    async fn an_idle_device_goes_before_the_second_lane_of_a_busy_one() {
        for _ in 0..20 {
            let mut rig = Rig::with_lanes(&[2, 2]);
            let mut devices = Vec::new();
            let replies = [1, 2, 3, 4].map(|size| {
                let reply = rig.submit(0, size, false).unwrap();
                devices.push(rig.batches.recv().unwrap().0);
                reply
            });
            assert_ne!(devices[0], devices[1]);
            rig.leave = None;
            for reply in replies {
                reply.await;
            }
        }
    }

    #[tokio::test]
    async fn requests_for_another_model_stay_open_to_every_lane() {
        let mut rig = Rig::with_lanes(&[1, 1]);
        let mut replies = Vec::new();
        for size in [1, 2] {
            replies.push(rig.submit(0, size, false).unwrap());
            assert_eq!(rig.next_size(), size);
        }
        for (model, size) in [(0, 3), (1, 4), (1, 5)] {
            replies.push(rig.submit(model, size, false).unwrap());
        }
        // Waiters leave in order, so the lane that takes the first model's request is still at work on it afterwards.
        for size in [3, 9] {
            rig.leave.as_ref().unwrap().send(()).unwrap();
            assert_eq!(rig.next_size(), size);
        }
        rig.leave = None;
        for reply in replies {
            reply.await;
        }
    }

    #[tokio::test]
    async fn a_thousand_reloads_keep_only_a_few_models() {
        let mut rig = Rig::new();
        let leave = rig.leave.take().unwrap();
        for model in 0..1000 {
            leave.send(()).unwrap();
            rig.submit(model, 1, false).unwrap().await;
        }
        // Each live backend holds a count, as do the loader and the rig.
        assert_eq!(Arc::strong_count(&rig.alive), LOADED_MODELS.get() + 2);
    }
}
