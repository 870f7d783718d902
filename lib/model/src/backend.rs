//! What every way of running a network has in common, and how a fast one earns trust.

use std::{
    iter,
    sync::atomic::{AtomicU64, Ordering},
};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use spar_encoding::{Answer, Answers, Batch, Geometry, bits};

/// A device or library failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("inference failed: {0}")]
pub struct BackendError(pub String);

/// One model, ready to run on one device.
pub trait Backend: Send {
    /// Replaces the contents of `answers` with one answer for each position of `batch`.
    fn evaluate(&mut self, batch: &Batch, answers: &mut Answers) -> Result<(), BackendError>;

    /// Its name in logs and in the status, such as `int8-avx2`.
    fn name(&self) -> String;
}

pub(crate) fn expect_geometry(geometry: Geometry, batch: &Batch) -> Result<(), BackendError> {
    if batch.geometry() == geometry {
        return Ok(());
    }
    Err(BackendError(format!("the model is for {geometry}, not {}", batch.geometry())))
}

/// Answers at once that all moves are equal, so that a benchmark measures everything but the network.
#[derive(Clone, Copy, Debug, Default)]
pub struct NullBackend;

impl Backend for NullBackend {
    fn evaluate(&mut self, batch: &Batch, answers: &mut Answers) -> Result<(), BackendError> {
        answers.clear();
        batch.iter().for_each(|position| answers.push(0.0, iter::repeat_n(0.0, bits::count(position.legal))));
        Ok(())
    }

    fn name(&self) -> String {
        "null".into()
    }
}

/// How closely two backends' answers to the same positions agree. Each figure is a mean over positions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Agreement {
    /// The share with the same first-choice move.
    pub first_choice: f64,
    /// The absolute difference in value.
    pub value_error: f64,
    /// The total variation distance between the policies.
    pub policy_error: f64,
}

impl Agreement {
    /// Runs both backends on a batch and compares them.
    pub fn measure(a: &mut dyn Backend, b: &mut dyn Backend, batch: &Batch) -> Result<Self, BackendError> {
        let (mut from_a, mut from_b) = (Answers::default(), Answers::default());
        a.evaluate(batch, &mut from_a)?;
        b.evaluate(batch, &mut from_b)?;
        let mean = |of: &dyn Fn(Answer<'_>, Answer<'_>) -> f32| {
            from_a.iter().zip(from_b.iter()).map(|(a, b)| f64::from(of(a, b))).sum::<f64>()
                / batch.len() as f64
        };
        Ok(Self {
            first_choice: mean(&|a, b| f32::from(a.first_choice() == b.first_choice())),
            value_error: mean(&|a, b| (a.value - b.value).abs()),
            policy_error: mean(&|a, b| softmax(a).zip(softmax(b)).map(|(p, q)| (p - q).abs() / 2.0).sum()),
        })
    }
}

fn softmax(answer: Answer<'_>) -> impl Iterator<Item = f32> {
    let top = answer.logits[answer.first_choice()];
    let weights = answer.logits.iter().map(move |logit| (logit - top).exp());
    let total: f32 = weights.clone().sum();
    weights.map(move |weight| weight / total)
}

static FALLBACKS: AtomicU64 = AtomicU64::new(0);

/// How often, in this process, a fast backend has been replaced by an exact one.
pub fn fallbacks() -> u64 {
    FALLBACKS.load(Ordering::Relaxed)
}

/// A fast backend, with the exact one in reserve for a position that overflows it.
struct Guarded {
    fast: Option<Box<dyn Backend>>,
    exact: Box<dyn Backend>,
}

impl Backend for Guarded {
    fn evaluate(&mut self, batch: &Batch, answers: &mut Answers) -> Result<(), BackendError> {
        if let Some(fast) = &mut self.fast {
            fast.evaluate(batch, answers)?;
            if answers.is_finite() {
                return Ok(());
            }
            tracing::error!("{} overflowed, so {} replaces it", fast.name(), self.exact.name());
            FALLBACKS.fetch_add(1, Ordering::Relaxed);
            self.fast = None;
        }
        self.exact.evaluate(batch, answers)
    }

    fn name(&self) -> String {
        self.fast.as_ref().unwrap_or(&self.exact).name()
    }
}

/// Runs `fast` if it agrees with `exact` on a few made-up positions, and for as long as its answers are finite.
/// Otherwise it logs an error and runs `exact`.
pub fn checked(
    mut fast: Box<dyn Backend>,
    mut exact: Box<dyn Backend>,
    geometry: Geometry,
) -> Box<dyn Backend> {
    // Rounding stays far below this, and a broken kernel far above.
    const TOLERANCE: f64 = 0.1;
    match Agreement::measure(&mut *fast, &mut *exact, &probe(geometry, 8)) {
        Ok(found) if found.value_error <= TOLERANCE && found.policy_error <= TOLERANCE => {
            Box::new(Guarded { fast: Some(fast), exact })
        }
        found => {
            tracing::error!("{} disagrees with {}, which replaces it: {found:?}", fast.name(), exact.name());
            FALLBACKS.fetch_add(1, Ordering::Relaxed);
            exact
        }
    }
}

/// Sparse random planes, each square on at most one of them, with about a quarter of the actions legal.
fn probe(geometry: Geometry, positions: usize) -> Batch {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut batch = Batch::new(geometry);
    for _ in 0..positions {
        let (planes, legal) = batch.push_blank();
        for square in 0..geometry.squares() {
            if let Some(plane) =
                planes.chunks_mut(geometry.plane_words()).nth(rng.random_range(0..=geometry.planes))
            {
                bits::set(plane, square);
            }
        }
        (0..=geometry.actions() / 4).for_each(|_| bits::set(legal, rng.random_range(0..geometry.actions())));
    }
    batch
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CpuBackend, FloatKernel, Fp32Backend, Int8Backend, Kernel, Model, Shape, WinogradBackend};

    /// Odd, wide and tiny boards, tile remainders, several action planes and extra actions.
    fn shapes() -> impl Iterator<Item = Shape> {
        let sizes =
            [(8, 8, 4, 32), (6, 7, 3, 48), (3, 3, 2, 16), (1, 1, 1, 16), (15, 15, 5, 32), (2, 19, 9, 64)];
        sizes.into_iter().enumerate().map(|(index, (rows, cols, planes, channels))| {
            let geometry =
                Geometry { rows, cols, planes, action_planes: 1 + index % 3, extra_actions: index % 2 };
            Shape { geometry, blocks: 1 + index % 3, channels, value_units: 24 }
        })
    }

    fn answers(backend: &mut dyn Backend, batch: &Batch) -> Answers {
        let mut answers = Answers::default();
        backend.evaluate(batch, &mut answers).unwrap();
        answers
    }

    #[test]
    fn every_kernel_gives_the_portable_kernels_bits() {
        for shape in shapes() {
            // Equal weights and a full board are the worst case for saturation.
            let extreme = Model::new("test", shape, vec![0.01; shape.weight_count()]).unwrap();
            for model in [Model::random("test", shape, 1), extreme] {
                let batch = probe(shape.geometry, 8);
                let expected = answers(&mut Int8Backend::new(&model, Kernel::PORTABLE), &batch);
                for kernel in Kernel::available() {
                    assert_eq!(
                        answers(&mut Int8Backend::new(&model, kernel), &batch),
                        expected,
                        "{kernel:?} {shape}"
                    );
                }
            }
        }
    }

    #[test]
    fn the_portable_kernel_is_close_to_fp32() {
        for shape in shapes() {
            let model = Model::random("test", shape, 2);
            let (mut int8, mut fp32) = (Int8Backend::new(&model, Kernel::PORTABLE), Fp32Backend::new(&model));
            let found = Agreement::measure(&mut int8, &mut fp32, &probe(shape.geometry, 40)).unwrap();
            assert!(found.value_error < 0.01 && found.policy_error < 0.015, "{shape}: {found:?}");
            assert!(found.first_choice >= 0.9, "{shape}: {found:?}");
        }
    }

    #[test]
    fn every_float_kernel_matches_fp32() {
        for shape in shapes() {
            let (model, batch) = (Model::random("test", shape, 2), probe(shape.geometry, 37));
            let expected = answers(&mut Fp32Backend::new(&model), &batch);
            for kernel in FloatKernel::available() {
                let found = answers(&mut WinogradBackend::new(&model, kernel), &batch);
                assert_eq!(found.len(), 37);
                for (a, b) in found.iter().zip(expected.iter()) {
                    let mut pairs = a.logits.iter().zip(b.logits).chain([(&a.value, &b.value)]);
                    assert!(pairs.all(|(a, b)| (a - b).abs() < 1e-4), "{kernel:?} {shape}");
                }
            }
        }
    }

    #[test]
    fn a_grown_model_gives_the_same_answers() {
        for shape in shapes() {
            let (model, batch) = (Model::random("test", shape, 5), probe(shape.geometry, 3));
            for (blocks, channels) in [(1, 0), (0, 16), (2, 32)] {
                let larger =
                    Shape { blocks: shape.blocks + blocks, channels: shape.channels + channels, ..shape };
                let grown = model.grown(larger, 6).unwrap();
                assert_eq!(
                    answers(&mut Fp32Backend::new(&grown), &batch),
                    answers(&mut Fp32Backend::new(&model), &batch)
                );
                assert!(grown.grown(shape, 6).is_err());
            }
        }
    }

    #[test]
    fn an_answer_does_not_depend_on_the_batch() {
        let shape = shapes().next().unwrap();
        for kind in CpuBackend::available() {
            let (mut backend, batch) =
                (kind.unchecked(&Model::random("test", shape, 3)), probe(shape.geometry, 9));
            for (position, expected) in batch.iter().zip(answers(&mut *backend, &batch).iter()) {
                let mut alone = Batch::new(shape.geometry);
                alone.push(position);
                assert_eq!(answers(&mut *backend, &alone).get(0), expected, "{kind}");
            }
        }
    }

    #[test]
    fn a_fast_path_that_overflows_later_is_replaced() {
        let shape = shapes().next().unwrap();
        let (model, batch) = (Model::random("test", shape, 4), probe(shape.geometry, 2));
        let overflowing =
            Fp32Backend::new(&Model::new("test", shape, vec![1e20; shape.weight_count()]).unwrap());
        let mut guarded =
            Guarded { fast: Some(Box::new(overflowing)), exact: Box::new(Fp32Backend::new(&model)) };
        assert_eq!(answers(&mut guarded, &batch), answers(&mut Fp32Backend::new(&model), &batch));
    }

    #[test]
    fn a_fast_path_that_disagrees_is_replaced() {
        let shape = shapes().next().unwrap();
        let chosen = |seed| {
            let fast = Int8Backend::new(&Model::random("test", shape, seed), Kernel::best());
            checked(
                Box::new(fast),
                Box::new(Fp32Backend::new(&Model::random("test", shape, 4))),
                shape.geometry,
            )
            .name()
        };
        assert!(chosen(4).starts_with("int8"));
        assert_eq!(chosen(5), "fp32");
    }
}
