//! The train state: the weights, their exponential moving average (EMA) and the optimizer's moments.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use spar_device::FastPaths;
use spar_model::{Checkpoint, Model, Progress, Shape};
use spar_worker::{Stop, ThreadTime};

use crate::{
    data::{
        batches::BatchId,
        replay_window::{ReplayWindow, Set},
    },
    divergence::Diverged,
    loss::ByHead,
};

/// The checkpoint's slot for the weights that training goes on from. The checkpoint's model is their EMA.
pub(crate) const LATEST: &str = "latest";
const FIRST_MOMENT: &str = "first_moment";
const SECOND_MOMENT: &str = "second_moment";
/// Every slot of a trained checkpoint.
pub(crate) const SLOTS: [&str; 3] = [FIRST_MOMENT, SECOND_MOMENT, LATEST];

/// What the schedule asks of one step.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct TrainingStep {
    /// Counted from 1.
    pub number: u64,
    /// The learning rate.
    pub rate: f64,
    /// Over all ranks.
    pub batch_size: usize,
}

impl TrainingStep {
    pub fn batch(self) -> BatchId {
        BatchId { step: self.number - 1, set: Set::Training, index: 0 }
    }
}

/// What a step measured.
pub(crate) struct StepOutcome {
    /// The Euclidean norm before clipping.
    pub gradient_norm: f64,
    pub losses: ByHead,
}

impl StepOutcome {
    /// Whether the step changed nothing, because its gradient was not finite.
    pub fn was_skipped(&self) -> bool {
        !self.gradient_norm.is_finite()
    }
}

/// A train state on some device, with the means to take steps on it by the rule in `update_rule.rs`.
///
/// All implementations save the same slots, so each can resume another's checkpoint.
pub(crate) trait TrainState: Send {
    fn shape(&self) -> Shape;

    /// The GPU optimisations that have passed their self-check.
    fn fast_paths(&self) -> FastPaths;

    /// How many of the CPU threads on offer it can keep busy.
    fn usable_threads(&self, offered: usize) -> usize;

    fn set_threads(&mut self, threads: usize);

    /// The time that its other CPU threads have taken since the last call, while the calling thread took `own`.
    fn take_helper_time(&mut self, own: ThreadTime) -> ThreadTime;

    /// Draws the step's batch, computes its gradient and updates the state. A failure changes nothing. A slow step is
    /// given up once `halt` is set.
    fn step(&mut self, window: &ReplayWindow, step: TrainingStep, halt: &Stop) -> Result<()>;

    /// Takes the outcomes that can be read without leaving a GPU idle, oldest first.
    fn ready_outcomes(&mut self) -> Result<Vec<StepOutcome>>;

    /// Waits for every step, and takes all the remaining outcomes.
    fn all_outcomes(&mut self) -> Result<Vec<StepOutcome>>;

    /// The mean losses of the EMA weights on each of these batches. The iterator must be advanced one batch at a
    /// time, so that the caller can end validation early.
    fn validate(
        &mut self,
        window: &ReplayWindow,
        batches: &mut dyn Iterator<Item = BatchId>,
    ) -> Result<Vec<ByHead>>;

    /// Copies the state to the host.
    fn vectors(&self) -> Result<StateVectors<Vec<f32>>>;

    /// Goes on from a larger network. If that does not fit in memory, it returns false and changes nothing.
    fn try_to_grow(&mut self, grown: &Checkpoint) -> Result<bool>;

    /// Has any other ranks copy this state before the next step, so that rounding on unlike hardware cannot add up.
    fn resynchronize(&mut self) {}
}

/// The state itself, as flat vectors of `[weight_count]`.
#[derive(Clone)]
pub(crate) struct StateVectors<V> {
    pub weights: V,
    /// The EMA of the weights, which is what plays.
    pub ema: V,
    /// The EMA of the gradient.
    pub first_moment: V,
    /// The EMA of the squared gradient.
    pub second_moment: V,
}

impl StateVectors<Vec<f32>> {
    /// A checkpoint of bare weights gives moments of zero.
    pub fn of(checkpoint: &Checkpoint) -> Self {
        let ema = checkpoint.model().weights();
        let moment = |name| checkpoint.slot(name).map_or_else(|| vec![0.0; ema.len()], <[f32]>::to_vec);
        Self {
            weights: checkpoint.slot(LATEST).unwrap_or(ema).to_vec(),
            ema: ema.to_vec(),
            first_moment: moment(FIRST_MOMENT),
            second_moment: moment(SECOND_MOMENT),
        }
    }

    /// Fails with [`Diverged::Weights`] if any number is not finite.
    pub fn into_checkpoint(self, game: &str, shape: Shape, progress: Progress) -> Result<Checkpoint> {
        let slots =
            [(FIRST_MOMENT, self.first_moment), (SECOND_MOMENT, self.second_moment), (LATEST, self.weights)];
        let slots = slots.map(|(name, vector)| (name.to_owned(), vector));
        let model = Model::new(game, shape, self.ema).context(Diverged::Weights)?;
        Checkpoint::new(model, progress, slots.into()).context(Diverged::Weights)
    }
}
