//! The definition of the weight update, which `cpu/update.rs`, `libtorch/update.rs` and the Python package's
//! `torch/_update.py` implement: Muon for the hidden matrices, and AdamW for the other parameters.
//!
//! At step `t`, with learning rate `η`, weight decay `λ`, weights `w` and gradient `g` (zero wherever `w` is frozen):
//!
//! ```text
//! g ← g · min(1, max_gradient_norm / ‖g‖)              the whole step is skipped if ‖g‖ is not finite
//! m ← β₁ m + (1 − β₁) g
//! v ← β₂ v + (1 − β₂) g²
//!
//! AdamW:  u = m̂ / (√v̂ + ε)                             m̂ = m / (1 − β₁ᵗ),  v̂ = v / (1 − β₂ᵗ)
//! Muon:   u = s · orthogonalize((1 − β₁) g + β₁ m)     s = 0.25 · √max(rows, columns)
//!
//! w ← w − η (u + λ w)                                  λ = 0 for a bias; frozen weights stay as they are
//! ema ← ema + (w − ema) / max(1, average_share · t)
//! ```
//!
//! Muon steps along the Nesterov momentum with all its singular values moved to about one, so that rare directions
//! learn as fast as common ones. `orthogonalize(X)` divides `X` by its Frobenius norm, and then repeats the
//! Newton-Schulz step `X ← (a I + b G + c G²) X`, where `G = X Xᵀ`.
//!
//! The EMA's horizon grows with the run, so it follows closely at first and smooths more later.
//!
//! Sources: Kingma and Ba, "Adam: A Method for Stochastic Optimization" (2015); Loshchilov and Hutter, "Decoupled
//! Weight Decay Regularization" (2019); Jordan et al., "Muon: An optimizer for hidden layers in neural networks"
//! (2024); Polyak and Juditsky, "Acceleration of Stochastic Approximation by Averaging" (1992).

use std::ops::Range;

use spar_config::Training;
use spar_model::{Operation, Parameter, Shape};

/// The decay of the first moment.
pub(crate) const BETA1: f64 = 0.9;
/// The decay of the second moment.
pub(crate) const BETA2: f64 = 0.99;
pub(crate) const EPSILON: f64 = 1e-8;
/// The root mean square of Muon's step. It is about AdamW's, so that one learning rate serves both.
pub(crate) const MUON_RMS: f64 = 0.25;
/// Jordan's `a`, `b` and `c`. They trade accuracy for speed: singular values end up between about 0.7 and 1.3.
pub(crate) const NEWTON_SCHULZ: [f64; 3] = [3.4445, -4.775, 2.0315];
pub(crate) const NEWTON_SCHULZ_STEPS: usize = 5;
/// Added to a matrix's squared norm, so that a matrix of zeros gives a step of zero.
pub(crate) const NORM_FLOOR: f64 = 1e-24;
/// A dense layer is orthogonalized in bands of this many rows. The cost rises with the cube of the rows, so a whole
/// square matrix would take several times as long as its gradient.
const DENSE_BAND_ROWS: usize = 32;

/// The size of a matrix that Muon updates. A convolution is `[outputs, inputs * 9]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MatrixSize {
    pub rows: usize,
    pub columns: usize,
}

impl MatrixSize {
    /// The singular value `s` at which an orthogonal step of this size has the root mean square [`MUON_RMS`].
    pub fn muon_scale(self) -> f64 {
        MUON_RMS * (self.rows.max(self.columns) as f64).sqrt()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Algorithm {
    AdamW,
    Muon(MatrixSize),
}

/// How one parameter, or one band of it, is updated.
pub(crate) struct ParameterRule {
    /// Its place in the flat vectors.
    pub range: Range<usize>,
    pub algorithm: Algorithm,
    pub weight_decay: f32,
    pub is_frozen: bool,
}

/// The update's settings, worked out for one network.
pub(crate) struct UpdateRule {
    /// In the order of the flat vectors, which they cover.
    pub parameters: Vec<ParameterRule>,
    pub max_gradient_norm: f64,
    ema_share: f64,
}

impl UpdateRule {
    pub fn new(shape: Shape, training: &Training) -> Self {
        let mut parameters = Vec::new();
        for parameter in shape.parameters() {
            let rule = |range, algorithm| ParameterRule {
                range,
                algorithm,
                weight_decay: if parameter.decays() { training.weight_decay as f32 } else { 0.0 },
                is_frozen: training.frozen.contains(&parameter.part) || parameter.is_buffer(),
            };
            if parameter.is_hidden_matrix() {
                parameters
                    .extend(muon_bands(&parameter).map(|(range, size)| rule(range, Algorithm::Muon(size))));
            } else {
                parameters.push(rule(parameter.range.clone(), Algorithm::AdamW));
            }
        }
        Self { parameters, max_gradient_norm: training.max_gradient_norm, ema_share: training.average_share }
    }

    /// About how many of the last steps the EMA averages over, at step `number`.
    pub fn ema_horizon(&self, number: u64) -> f64 {
        (self.ema_share * number as f64).max(1.0)
    }
}

/// The parts of a hidden matrix that are orthogonalized apart: all of a convolution, or each band of a dense layer.
fn muon_bands(parameter: &Parameter) -> impl Iterator<Item = (Range<usize>, MatrixSize)> {
    let rows = parameter.dims[0];
    let columns = parameter.range.len() / rows;
    let band = if parameter.operation == Operation::Convolution { rows } else { DENSE_BAND_ROWS };
    (0..rows).step_by(band).map(move |first| {
        let size = MatrixSize { rows: band.min(rows - first), columns };
        let start = parameter.range.start + first * columns;
        (start..start + size.rows * columns, size)
    })
}

/// Adam's bias corrections at one step, folded so that `m̂ / (√v̂ + ε) = m / ((√v + offset) · scale)`.
pub(crate) struct BiasCorrection {
    pub offset: f64,
    pub scale: f64,
}

impl BiasCorrection {
    pub fn at(number: u64) -> Self {
        let first = 1.0 - BETA1.powf(number as f64);
        let second = 1.0 - BETA2.powf(number as f64);
        Self { offset: EPSILON * second.sqrt(), scale: first / second.sqrt() }
    }
}
