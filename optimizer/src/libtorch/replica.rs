//! One rank's copy of the train state, in tensors on its device. Every rank takes the same steps, so all stay equal.
//!
//! A step only launches work on its stream. Its outcome is read a step later, so that a GPU never waits for the host.

use std::collections::VecDeque;

use spar_config::Training;
use spar_device::{FastPath, FastPaths, Target};
use spar_model::{Checkpoint, Head, Shape};
use spar_torch::{Download, Priority, Stream, TorchError};
use tch::{Kind, Tensor};

use crate::{
    data::{samples::Samples, staging::PreparedBatch},
    libtorch::{
        gradient::Gradients,
        self_check,
        update::{ProposedUpdate, TorchUpdate},
    },
    step::train_state::{StateVectors, StepOutcome, TrainingStep},
};

const HEADS: i64 = Head::COUNT as i64;
/// A larger network is not worth having if its batches must be split into more parts than this.
const MAX_MICRO_BATCHES: usize = 8;

/// A step that has been computed and not yet taken.
struct ProposedStep {
    update: ProposedUpdate,
    /// The losses, and then the gradient's norm: `[HEADS + 1]`.
    outcome: Tensor,
}

pub(super) struct Replica {
    pub shape: Shape,
    state: StateVectors<Tensor>,
    pub gradients: Gradients,
    update: TorchUpdate,
    /// Oldest first.
    outcomes: VecDeque<Download>,
    pub paths: FastPaths,
    /// The number of samples for which the step has been tuned and captured.
    prepared_size: Option<usize>,
    pub stream: Stream,
}

fn upload(checkpoint: &Checkpoint, stream: &Stream) -> Result<StateVectors<Tensor>, TorchError> {
    let host = StateVectors::of(checkpoint);
    let to_device = |flat: &[f32]| stream.run_with_retry(|| Ok(Tensor::from_slice(flat).to(stream.device())));
    Ok(StateVectors {
        weights: to_device(&host.weights)?,
        ema: to_device(&host.ema)?,
        first_moment: to_device(&host.first_moment)?,
        second_moment: to_device(&host.second_moment)?,
    })
}

impl Replica {
    /// This rank computes about `shard_size` samples of each batch.
    pub fn new(
        checkpoint: &Checkpoint,
        training: &Training,
        target: Target,
        shard_size: usize,
    ) -> Result<Self, TorchError> {
        let shape = checkpoint.model().shape();
        let device = spar_torch::tch_device(target.device);
        let paths = self_check::fast_paths(shape, training, shard_size, target)?;
        // Training goes ahead of inference on a GPU that they share, since more games are of no use while it lags.
        let stream = Stream::for_paths(paths, device, Priority::High)?;
        Ok(Self {
            shape,
            state: upload(checkpoint, &stream)?,
            gradients: stream.run_with_retry(|| Ok(Gradients::new(shape, training, paths, device)))?,
            update: stream.run_with_retry(|| Ok(TorchUpdate::new(shape, training, device)))?,
            outcomes: VecDeque::new(),
            paths,
            prepared_size: None,
            stream,
        })
    }

    /// Goes on from a checkpoint of the same shape. It copies in place, so it needs no further memory, and the
    /// step's tuning and graphs stay valid.
    pub fn load(&mut self, checkpoint: &Checkpoint) -> Result<(), TorchError> {
        assert_eq!(checkpoint.model().shape(), self.shape);
        let host = StateVectors::of(checkpoint);
        self.stream.run(|| {
            self.state.weights.copy_(&Tensor::from_slice(&host.weights));
            self.state.ema.copy_(&Tensor::from_slice(&host.ema));
            self.state.first_moment.copy_(&Tensor::from_slice(&host.first_moment));
            self.state.second_moment.copy_(&Tensor::from_slice(&host.second_moment));
            Ok(())
        })
    }

    /// A contribution filled with one value.
    pub fn uniform_contribution(&self, value: f64) -> Result<Tensor, TorchError> {
        let len = self.state.weights.numel() as i64 + HEADS;
        self.stream.run_with_retry(|| Ok(Tensor::full([len], value, (Kind::Float, self.stream.device()))))
    }

    /// What these samples add to the mean gradient and the mean losses of a batch: `[weight_count + HEADS]`.
    pub fn contribution(&mut self, batch: &PreparedBatch, batch_size: usize) -> Result<Tensor, TorchError> {
        let own_size = batch.samples.positions.len();
        if own_size == 0 {
            return self.uniform_contribution(0.0);
        }
        if self.prepared_size != Some(own_size) {
            if let Err(error) = self.prepare(batch) {
                self.withdraw_graphs(&error);
            }
            self.prepared_size = Some(own_size);
        }
        let weights = self.state.weights.shallow_clone();
        self.within_memory(own_size, |gradients| {
            let mut flat = gradients.at(&weights, batch)?;
            if own_size < batch_size {
                flat *= own_size as f64 / batch_size as f64;
            }
            Ok(flat)
        })
    }

    /// Tunes and captures the step for batches of this one's size. The gradient and the update are separate graphs,
    /// since several ranks sum their gradients between the two.
    fn prepare(&mut self, batch: &PreparedBatch) -> Result<(), TorchError> {
        self.gradients.prepare(self.paths, &self.stream, &self.state.weights, batch)?;
        if self.paths.contains(FastPath::Graphs) {
            self.update.capture(&self.stream, &self.state)?;
        }
        Ok(())
    }

    /// Frees the graphs, and trains without them from now on.
    fn withdraw_graphs(&mut self, cause: &TorchError) {
        tracing::warn!("{}: dropping graphs, since it fails: {cause}", self.subject());
        self.paths = self.paths.without(FastPath::Graphs);
        self.free_graphs();
    }

    /// Gives back the memory that the graphs hold. The next step captures them again, unless they were withdrawn.
    pub fn free_graphs(&mut self) {
        self.gradients.free_graph();
        self.update.free_graph();
        self.prepared_size = None;
    }

    fn subject(&self) -> String {
        format!("{} training", self.shape.size())
    }

    /// Runs `work` on a batch of `samples`. While it does not fit in memory, this first frees the graphs and then halves
    /// the micro-batches.
    fn within_memory(
        &mut self,
        samples: usize,
        work: impl Fn(&mut Gradients) -> Result<Tensor, TorchError>,
    ) -> Result<Tensor, TorchError> {
        let mut was_halved = false;
        loop {
            match self.stream.run_with_retry(|| work(&mut self.gradients)) {
                Err(error) if error.is_out_of_memory() && self.paths.contains(FastPath::Graphs) => {
                    self.withdraw_graphs(&error)
                }
                Err(error) if error.is_out_of_memory() && self.gradients.halve_micro_batch(samples) => {
                    was_halved = true
                }
                Ok(result) if was_halved => {
                    let subject = self.subject();
                    let part = self.gradients.micro_batch(samples);
                    tracing::warn!("{subject}: memory is short, so batches are split into parts of {part}");
                    return Ok(result);
                }
                outcome => return outcome,
            }
        }
    }

    /// Steps along the sum of a batch's contributions. A failure changes nothing.
    pub fn apply(&mut self, sum: &Tensor, step: TrainingStep) -> Result<(), TorchError> {
        let proposed = self.stream.run_with_retry(|| self.propose(sum, step))?;
        self.outcomes.push_back(self.stream.download(&proposed.outcome)?);
        // This part allocates nothing, so it cannot run out of memory half way.
        self.stream.run(|| {
            proposed.update.commit(&mut self.state);
            Ok(())
        })
    }

    /// A replica of a network that has just grown, unless it does not fit in the device's memory. That is tried with a
    /// whole step on `shard_size` samples, which is thrown away.
    pub fn if_it_fits(
        grown: &Checkpoint,
        training: &Training,
        target: Target,
        shard_size: usize,
    ) -> Result<Option<Self>, TorchError> {
        let rehearse = |mut replica: Self| {
            if target.device.is_cuda() {
                let batch = Samples::random(replica.shape.geometry, shard_size).into();
                let sum = replica.contribution(&batch, shard_size)?;
                let step = TrainingStep { number: 1, rate: 0.0, batch_size: shard_size };
                replica.stream.run_with_retry(|| replica.propose(&sum, step))?;
            }
            let micro_batches = shard_size.div_ceil(replica.gradients.micro_batch(shard_size));
            Ok((micro_batches <= MAX_MICRO_BATCHES).then_some(replica))
        };
        match Self::new(grown, training, target, shard_size).and_then(rehearse) {
            Err(error) if error.is_out_of_memory() => Ok(None),
            outcome => outcome,
        }
    }

    fn propose(&self, sum: &Tensor, step: TrainingStep) -> Result<ProposedStep, TorchError> {
        let count = self.state.weights.numel() as i64;
        let update = self.update.propose(&self.state, &sum.narrow(0, 0, count), step)?;
        let outcome = Tensor::cat(&[sum.narrow(0, count, HEADS), update.gradient_norm.unsqueeze(0)], 0);
        Ok(ProposedStep { update, outcome })
    }

    /// The outcomes that can be read while the device still has the last step to work on.
    pub fn ready_outcomes(&mut self) -> Result<Vec<StepOutcome>, TorchError> {
        self.take_outcomes(usize::from(self.stream.is_asynchronous()))
    }

    /// Waits for every step, and gives the outcomes that have not been read.
    pub fn all_outcomes(&mut self) -> Result<Vec<StepOutcome>, TorchError> {
        self.take_outcomes(0)
    }

    fn take_outcomes(&mut self, left_pending: usize) -> Result<Vec<StepOutcome>, TorchError> {
        let read = |download: Download| {
            let numbers = download.wait()?;
            let losses = std::array::from_fn(|head| numbers[head]);
            Ok(StepOutcome { gradient_norm: numbers[HEADS as usize].into(), losses })
        };
        let count = self.outcomes.len().saturating_sub(left_pending);
        self.outcomes.drain(..count).map(read).collect()
    }

    /// Starts to measure the EMA weights' mean losses.
    pub fn validate(&mut self, batch: &PreparedBatch) -> Result<Download, TorchError> {
        let ema = self.state.ema.shallow_clone();
        let losses =
            self.within_memory(batch.samples.positions.len(), |gradients| gradients.losses(&ema, batch))?;
        self.stream.download(&losses)
    }

    /// Copies the state to the host.
    pub fn vectors(&self) -> Result<StateVectors<Vec<f32>>, TorchError> {
        let read = |flat: &Tensor| self.stream.run(|| Ok(Vec::<f32>::try_from(flat)?));
        Ok(StateVectors {
            weights: read(&self.state.weights)?,
            ema: read(&self.state.ema)?,
            first_moment: read(&self.state.first_moment)?,
            second_moment: read(&self.state.second_moment)?,
        })
    }
}
