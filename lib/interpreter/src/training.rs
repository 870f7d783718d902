//! Training on the user's torch. The optimizer draws the batches and sets the rate, and Python takes the steps.

use anyhow::Result;
use serde::Serialize;
use spar_encoding::Batch;
use spar_model::PerHead;

/// The loss and the weight update, with every constant of the optimizer's `step/update_rule.rs`.
#[derive(Serialize)]
pub struct TrainingPlan {
    /// Where to train. None is the CPU.
    pub gpu: Option<usize>,
    /// Whether the forward pass is in bf16.
    pub is_bf16: bool,
    /// In the order of the table of heads.
    pub heads: PerHead<HeadRule>,
    /// They cover the flat vector.
    pub parameters: Vec<ParameterUpdate>,
    /// A longer gradient is scaled down to this length.
    pub max_gradient_norm: f64,
    /// The decays of the first and the second moment.
    pub betas: [f64; 2],
    /// AdamW's ε.
    pub epsilon: f64,
    /// The coefficients of a Newton-Schulz step.
    pub newton_schulz: [f64; 3],
    /// How many of those steps orthogonalize a matrix.
    pub newton_schulz_steps: usize,
    /// Added to a matrix's squared norm.
    pub norm_floor: f64,
}

/// How one head is trained.
#[derive(Serialize)]
pub struct HeadRule {
    /// Its name in the table of heads.
    pub name: &'static str,
    /// Its kind of cross-entropy: `softmax`, `tanh` or `wdl`.
    pub loss: &'static str,
    /// The weight of its loss.
    pub weight: f32,
    /// Whether its loss is reported. If not, that counts as zero.
    pub is_computed: bool,
}

/// How one range of the flat vector is updated.
#[derive(Serialize)]
pub struct ParameterUpdate {
    /// Its first index.
    pub start: usize,
    /// One past its last.
    pub end: usize,
    /// For Muon, the matrix's rows and the scale of its step. None is AdamW.
    pub muon: Option<(usize, f64)>,
    /// It shrinks by this times the rate at each step.
    pub weight_decay: f32,
    /// Whether the update leaves it as it is.
    pub is_frozen: bool,
}

/// A batch with its targets.
#[derive(Clone, Copy)]
pub struct TorchSamples<'a> {
    /// The inputs and the legal actions.
    pub positions: &'a Batch,
    /// Each is `[batch, head.width(geometry)]`.
    pub targets: &'a PerHead<Vec<f32>>,
}

/// A train state on one of torch's devices.
pub trait TorchTrainer: Send {
    /// Takes step `number`, counted from 1, and moves the EMA by `ema_share` of its way to the weights. Returns the
    /// gradient's norm and each head's loss. If the norm is not finite, nothing has changed.
    fn step(
        &mut self,
        samples: TorchSamples<'_>,
        number: u64,
        rate: f64,
        ema_share: f64,
    ) -> Result<(f64, PerHead<f32>)>;

    /// Each head's loss under the EMA of the weights.
    fn validate(&mut self, samples: TorchSamples<'_>) -> Result<PerHead<f32>>;

    /// The weights, their EMA, and the first and second moments.
    fn vectors(&self) -> Result<[Vec<f32>; 4]>;

    /// Sets how many CPU threads the next steps take.
    fn set_threads(&mut self, threads: usize);
}
