//! Backend validation: a fast backend is compared with the exact one, which replaces it if it disagrees or overflows.

use std::sync::atomic::{AtomicU64, Ordering};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use spar_encoding::{Batch, Geometry, NetworkOutput, NetworkOutputs, bits, reals};

use crate::{Backend, BackendError};

/// How closely two backends' outputs to the same positions agree. Each figure is a mean over positions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Agreement {
    /// The share with the same first-choice move.
    pub first_choice: f64,
    /// The absolute difference in value, for the seat where it is largest.
    pub value_error: f64,
    /// The total variation distance between the policies, `sum(|p - q|) / 2`.
    pub policy_error: f64,
}

impl Agreement {
    /// Runs both backends on a batch and compares them.
    pub fn measure(a: &mut dyn Backend, b: &mut dyn Backend, batch: &Batch) -> Result<Self, BackendError> {
        let mut from_a = NetworkOutputs::default();
        let mut from_b = NetworkOutputs::default();
        a.evaluate(batch, &mut from_a)?;
        b.evaluate(batch, &mut from_b)?;
        let mean = |of: &dyn Fn(NetworkOutput<'_>, NetworkOutput<'_>) -> f32| {
            from_a.iter().zip(from_b.iter()).map(|(a, b)| f64::from(of(a, b))).sum::<f64>()
                / batch.len() as f64
        };
        Ok(Self {
            first_choice: mean(&|a, b| f32::from(a.first_choice() == b.first_choice())),
            value_error: mean(&|a, b| largest_gap(a, b)),
            policy_error: mean(&|a, b| softmax(a).zip(softmax(b)).map(|(p, q)| (p - q).abs() / 2.0).sum()),
        })
    }
}

/// A NaN counts as the largest, so that it is noticed.
fn largest_gap(a: NetworkOutput<'_>, b: NetworkOutput<'_>) -> f32 {
    let gaps = a.values().zip(b.values()).map(|(a, b)| (a - b).abs());
    gaps.max_by(f32::total_cmp).expect("a network gives at least one value")
}

fn softmax(output: NetworkOutput<'_>) -> impl Iterator<Item = f32> {
    let max_logit = output.logits[output.first_choice()];
    let weights = output.logits.iter().map(move |logit| (logit - max_logit).exp());
    let total: f32 = weights.clone().sum();
    weights.map(move |weight| weight / total)
}

static FALLBACKS: AtomicU64 = AtomicU64::new(0);

/// How often, in this process, a fast backend has been replaced by an exact one.
pub fn fallbacks() -> u64 {
    FALLBACKS.load(Ordering::Relaxed)
}

/// Adds one to [`fallbacks`].
pub fn count_fallback() {
    FALLBACKS.fetch_add(1, Ordering::Relaxed);
}

/// A fast backend, with the exact one in reserve for a position that overflows it.
struct WithFallback {
    fast: Option<Box<dyn Backend>>,
    exact: Box<dyn Backend>,
}

impl Backend for WithFallback {
    fn evaluate(&mut self, batch: &Batch, outputs: &mut NetworkOutputs) -> Result<(), BackendError> {
        if let Some(fast) = &mut self.fast {
            fast.evaluate(batch, outputs)?;
            if outputs.is_finite() {
                return Ok(());
            }
            tracing::error!("{} overflowed, so {} replaces it", fast.name(), self.exact.name());
            count_fallback();
            self.fast = None;
        }
        self.exact.evaluate(batch, outputs)
    }

    fn name(&self) -> String {
        self.fast.as_ref().unwrap_or(&self.exact).name()
    }
}

/// Runs `fast` if it agrees with `exact` on a few made-up positions, and for as long as its outputs are finite.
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
            Box::new(WithFallback { fast: Some(fast), exact })
        }
        found => {
            let why =
                found.map_or_else(|error| error.to_string(), |found| format!("they disagree: {found:?}"));
            tracing::error!("{} replaces {}, because {why}", exact.name(), fast.name());
            count_fallback();
            exact
        }
    }
}

/// Made-up positions for comparing and warming up backends, the same on every call.
///
/// They have sparse random planes, each square on at most one of them, with about a quarter of the actions legal.
/// A fifth of the flags are set, and half of the real inputs are drawn from -1..1, with the rest zero.
pub fn probe(geometry: Geometry, positions: usize) -> Batch {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut batch = Batch::new(geometry);
    for _ in 0..positions {
        let (inputs, legal) = batch.push_blank();
        let (bit_inputs, real_inputs) = inputs.split_at_mut(geometry.reals_start());
        let (planes, flags) = bit_inputs.split_at_mut(geometry.flags_start());
        for square in 0..geometry.squares() {
            // One draw beyond the last plane leaves the square empty.
            let drawn = rng.random_range(0..=geometry.planes);
            if let Some(plane) = planes.chunks_mut(geometry.plane_words()).nth(drawn) {
                bits::set(plane, square);
            }
        }
        for flag in (0..geometry.flags).filter(|_| rng.random_bool(0.2)) {
            bits::set(flags, flag);
        }
        for real in 0..geometry.reals() {
            if rng.random_bool(0.5) {
                reals::set(real_inputs, real, rng.random_range(-1.0..1.0));
            }
        }
        for _ in 0..=geometry.actions() / 4 {
            bits::set(legal, rng.random_range(0..geometry.actions()));
        }
    }
    batch
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Fp32Backend, Int8Backend, Int8Kernel, Model,
        backends::tests::{outputs, shapes},
    };

    #[test]
    fn a_fast_path_that_overflows_later_is_replaced() {
        let shape = shapes().next().unwrap();
        let model = Model::random("test", shape, 4);
        let batch = probe(shape.geometry, 2);
        let overflowing =
            Fp32Backend::new(&Model::new("test", shape, vec![1e20; shape.weight_count()]).unwrap());
        let mut backend =
            WithFallback { fast: Some(Box::new(overflowing)), exact: Box::new(Fp32Backend::new(&model)) };
        assert_eq!(outputs(&mut backend, &batch), outputs(&mut Fp32Backend::new(&model), &batch));
    }

    #[test]
    fn a_fast_path_that_disagrees_is_replaced() {
        let shape = shapes().next().unwrap();
        let chosen = |seed| {
            let fast = Int8Backend::new(&Model::random("test", shape, seed), Int8Kernel::best());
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
