//! The weight update of `step/update_rule.rs`, on plain vectors. It uses one thread, and so gives the same bits
//! however many computed the gradient.

use spar_config::Training;
use spar_model::{FloatKernel, Shape};

use crate::{
    cpu::newton_schulz::NewtonSchulz,
    step::{
        train_state::{StateVectors, TrainingStep},
        update_rule::{Algorithm, BETA1, BETA2, BiasCorrection, UpdateRule},
    },
};

/// Gradients and first moments below this become zero, as do second moments below its square. The moments of a dead
/// unit would otherwise decay into subnormal floats, which are a hundred times slower. Beside ε they count for nothing.
const NEGLIGIBLE: f32 = 1e-17;

pub(crate) struct CpuUpdate {
    rule: UpdateRule,
    kernel: FloatKernel,
    newton_schulz: NewtonSchulz,
    /// One parameter's clipped gradient, and then for Muon its Nesterov momentum.
    momentum: Vec<f32>,
    /// One parameter's direction `u`.
    direction: Vec<f32>,
}

impl CpuUpdate {
    pub fn new(shape: Shape, training: &Training) -> Self {
        let rule = UpdateRule::new(shape, training);
        let largest = rule.parameters.iter().map(|parameter| parameter.range.len()).max().unwrap_or(0);
        let kernel = FloatKernel::best();
        Self {
            rule,
            kernel,
            newton_schulz: NewtonSchulz::new(kernel),
            momentum: vec![0.0; largest],
            direction: vec![0.0; largest],
        }
    }

    /// Takes one step, and returns the gradient's norm before clipping. If that is not finite, nothing has changed.
    pub fn apply(&mut self, state: &mut StateVectors<Vec<f32>>, gradient: &[f32], step: TrainingStep) -> f32 {
        self.kernel.vectorized(
            #[inline(always)]
            || self.apply_inlined(state, gradient, step),
        )
    }

    /// For a small network these loops are much of a step. Inlined, they use the kernel's instruction set.
    #[inline(always)]
    fn apply_inlined(
        &mut self,
        state: &mut StateVectors<Vec<f32>>,
        gradient: &[f32],
        step: TrainingStep,
    ) -> f32 {
        let norm = self.trainable_norm(gradient);
        if !norm.is_finite() {
            return norm;
        }
        let clipping = (self.rule.max_gradient_norm as f32 / norm).min(1.0);
        for parameter in &self.rule.parameters {
            let range = || parameter.range.clone();
            let first = &mut state.first_moment[range()];
            let second = &mut state.second_moment[range()];
            let momentum = &mut self.momentum[..first.len()];
            let direction = &mut self.direction[..first.len()];

            clip(&gradient[range()], if parameter.is_frozen { 0.0 } else { clipping }, momentum);
            update_moments(first, second, momentum);
            if parameter.is_frozen {
                continue;
            }
            match parameter.algorithm {
                Algorithm::AdamW => adam_direction(first, second, step.number, direction),
                Algorithm::Muon(size) => {
                    move_towards(momentum, first, BETA1 as f32);
                    self.newton_schulz.orthogonalize(momentum, size, direction);
                }
            }
            descend(&mut state.weights[range()], direction, step.rate as f32, parameter.weight_decay);
        }
        move_towards(&mut state.ema, &state.weights, self.rule.ema_horizon(step.number).recip() as f32);
        norm
    }

    /// What is frozen takes no part in the clipping. A gradient that is not finite there still spoils the step.
    #[inline(always)]
    fn trainable_norm(&self, gradient: &[f32]) -> f32 {
        let mut total = 0.0;
        for parameter in &self.rule.parameters {
            let squares = sum_of_squares(&gradient[parameter.range.clone()]);
            if !parameter.is_frozen || !squares.is_finite() {
                total += squares;
            }
        }
        (total as f32).sqrt()
    }
}

/// Keeps several partial sums, so that the compiler can vectorize it.
#[inline(always)]
fn sum_of_squares(numbers: &[f32]) -> f64 {
    let square = |number: f32| f64::from(number) * f64::from(number);
    let (chunks, rest) = numbers.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for chunk in chunks {
        for (sum, &number) in sums.iter_mut().zip(chunk) {
            *sum += square(number);
        }
    }
    sums.into_iter().chain(rest.iter().copied().map(square)).sum()
}

#[inline(always)]
fn zero_below(least: f32, number: f32) -> f32 {
    if number.abs() < least { 0.0 } else { number }
}

#[inline(always)]
fn clip(gradient: &[f32], scale: f32, clipped: &mut [f32]) {
    for (clipped, gradient) in clipped.iter_mut().zip(gradient) {
        *clipped = zero_below(NEGLIGIBLE, gradient * scale);
    }
}

#[inline(always)]
fn update_moments(first: &mut [f32], second: &mut [f32], gradient: &[f32]) {
    for ((m, v), g) in first.iter_mut().zip(second).zip(gradient) {
        *m = zero_below(NEGLIGIBLE, *m + (1.0 - BETA1) as f32 * (g - *m));
        *v = zero_below(NEGLIGIBLE * NEGLIGIBLE, *v + (1.0 - BETA2) as f32 * (g * g - *v));
    }
}

#[inline(always)]
fn adam_direction(first: &[f32], second: &[f32], number: u64, direction: &mut [f32]) {
    let BiasCorrection { offset, scale } = BiasCorrection::at(number);
    for ((u, m), v) in direction.iter_mut().zip(first).zip(second) {
        *u = m / ((v.sqrt() + offset as f32) * scale as f32);
    }
}

#[inline(always)]
fn descend(weights: &mut [f32], direction: &[f32], rate: f32, weight_decay: f32) {
    for (w, u) in weights.iter_mut().zip(direction) {
        *w -= rate * (u + weight_decay * *w);
    }
}

/// Linear interpolation. It counts from the nearer end, so that a share of 1 gives exactly `targets`.
#[inline(always)]
fn move_towards(numbers: &mut [f32], targets: &[f32], share: f32) {
    for (number, target) in numbers.iter_mut().zip(targets) {
        let gap = target - *number;
        *number = if share < 0.5 { *number + share * gap } else { target - (1.0 - share) * gap };
    }
}

#[cfg(test)]
mod tests {
    use spar_encoding::Geometry;
    use spar_model::{Checkpoint, Model};

    use super::*;

    #[test]
    fn the_moments_of_dead_units_reach_zero_without_becoming_subnormal() {
        let shape = Shape::resnet(Geometry::placement(3, 3, 2), 1, 16, 4);
        let mut state = StateVectors::of(&Checkpoint::starting_from(Model::random("test", shape, 0)));
        state.first_moment.fill(1e-15);
        state.second_moment.fill(1.5e-34);
        let mut update = CpuUpdate::new(shape, &Training::default());
        let gradient = vec![0.0; shape.weight_count()];
        for number in 1..=60 {
            update.apply(&mut state, &gradient, TrainingStep { number, rate: 0.01, batch_size: 1 });
        }
        assert!(state.first_moment.iter().chain(&state.second_moment).all(|&moment| moment == 0.0));
        assert!(state.weights.iter().all(|weight| weight.is_finite()));
    }
}
