//! The weight update of `step/update_rule.rs`, on tensors. tch cannot save its own optimizers' state, so they are not
//! used. Nothing here waits for the device.

use spar_config::Training;
use spar_model::Shape;
use spar_torch::{GraphedFunction, Stream, TorchError};
use tch::{Device, Kind, Tensor};

use crate::step::{
    train_state::{StateVectors, TrainingStep},
    update_rule::{
        Algorithm, BETA1, BETA2, BiasCorrection, MatrixSize, NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, NORM_FLOOR,
        ParameterRule, UpdateRule,
    },
};

pub(super) struct TorchUpdate {
    /// [`compute`](Self::compute). First, so that it is dropped before the tensors that it uses.
    graph: Option<GraphedFunction<5, ProposedUpdate>>,
    rule: UpdateRule,
    muon_stacks: Vec<MatrixStack>,
    /// Each weight's decay: `[weight_count]`.
    weight_decay: Tensor,
    /// 1 for each weight that is trained and 0 for each that is frozen: `[weight_count]`. None if nothing is frozen.
    trainable_mask: Option<Tensor>,
}

/// An update that has been computed, and has changed nothing yet.
pub(super) struct ProposedUpdate {
    /// A scalar, from before clipping.
    pub gradient_norm: Tensor,
    first_moment: Tensor,
    second_moment: Tensor,
    /// To be subtracted from the weights.
    change: Tensor,
    /// A scalar: how far the EMA moves towards the new weights.
    ema_share: Tensor,
}

impl TorchUpdate {
    pub fn new(shape: Shape, training: &Training, device: Device) -> Self {
        let rule = UpdateRule::new(shape, training);
        let for_each_weight = |value: fn(&ParameterRule) -> f32| {
            let mut flat = vec![0.0; shape.weight_count()];
            for parameter in &rule.parameters {
                flat[parameter.range.clone()].fill(value(parameter));
            }
            Tensor::from_slice(&flat).to(device)
        };
        let has_frozen = rule.parameters.iter().any(|parameter| parameter.is_frozen);
        Self {
            graph: None,
            muon_stacks: MatrixStack::all(&rule.parameters),
            weight_decay: for_each_weight(|parameter| parameter.weight_decay),
            trainable_mask: has_frozen.then(|| for_each_weight(|parameter| f32::from(!parameter.is_frozen))),
            rule,
        }
    }

    /// Captures the update as a CUDA graph.
    pub fn capture(&mut self, stream: &Stream, state: &StateVectors<Tensor>) -> Result<(), TorchError> {
        let any_step = TrainingStep { number: 1, rate: 0.0, batch_size: 1 };
        let coefficients = stream.run(|| Ok(self.coefficients(any_step)))?;
        let any_gradient = &state.weights;
        let examples =
            [&state.weights, &state.first_moment, &state.second_moment, any_gradient, &coefficients];
        self.graph =
            Some(GraphedFunction::capture(stream, examples, |arguments| Ok(self.compute(arguments)))?);
        Ok(())
    }

    /// Frees the graph and its memory.
    pub fn free_graph(&mut self) {
        self.graph = None;
    }

    /// The next call may overwrite the result.
    pub fn propose(
        &self,
        state: &StateVectors<Tensor>,
        gradient: &Tensor,
        step: TrainingStep,
    ) -> Result<ProposedUpdate, TorchError> {
        let coefficients = self.coefficients(step);
        let arguments = [&state.weights, &state.first_moment, &state.second_moment, gradient, &coefficients];
        match &self.graph {
            Some(graph) => Ok(graph.call(arguments)?.shallow_clone()),
            None => Ok(self.compute(arguments)),
        }
    }

    /// The numbers that change from step to step, on the device: the bias correction's offset and scale, the learning
    /// rate and the EMA's horizon. As plain scalars, a graph would keep the values that they had at its capture.
    fn coefficients(&self, step: TrainingStep) -> Tensor {
        let correction = BiasCorrection::at(step.number);
        let numbers = [correction.offset, correction.scale, step.rate, self.rule.ema_horizon(step.number)];
        let device = self.weight_decay.device();
        let on_host = spar_torch::pinned(Tensor::from_slice(&numbers.map(|number| number as f32)), device);
        on_host.to_device_(device, Kind::Float, true, false)
    }

    /// Asking whether the gradient is finite would wait for the device. So a bad step is scaled to zero there instead.
    fn compute(&self, arguments: [&Tensor; 5]) -> ProposedUpdate {
        let _no_grad = tch::no_grad_guard();
        let [weights, first_moment, second_moment, gradient, coefficients] = arguments;
        let [offset, scale, rate, ema_horizon] = [0, 1, 2, 3].map(|index| coefficients.get(index));
        let gradient = self.without_frozen(gradient.shallow_clone());
        let gradient_norm = gradient.norm();
        let is_finite = gradient_norm.lt(f64::INFINITY).to_kind(Kind::Float);
        let clipping = (gradient_norm.reciprocal() * self.rule.max_gradient_norm).clamp_max(1.0);
        let gradient = (gradient * clipping).nan_to_num_(0.0, 0.0, 0.0);

        let first_moment = first_moment.lerp_tensor(&gradient, &(&is_finite * (1.0 - BETA1)));
        let second_moment = second_moment.lerp_tensor(&gradient.square(), &(&is_finite * (1.0 - BETA2)));

        // AdamW's direction for all weights at once, which Muon then overwrites for its own.
        let mut divisor = second_moment.sqrt();
        divisor += offset;
        divisor *= scale;
        let mut change = &first_moment / divisor;
        for stack in &self.muon_stacks {
            let nesterov = stack.view(&gradient).lerp(&stack.view(&first_moment), BETA1);
            let direction = spar_torch::without_tf32(|| orthogonalize(&nesterov, stack.size.muon_scale()));
            stack.view(&change).copy_(&direction);
        }
        let _ = change.addcmul_(&self.weight_decay, weights);
        change *= &is_finite * rate;
        ProposedUpdate {
            gradient_norm,
            first_moment,
            second_moment,
            change: self.without_frozen(change),
            ema_share: is_finite / ema_horizon,
        }
    }

    fn without_frozen(&self, flat: Tensor) -> Tensor {
        match &self.trainable_mask {
            Some(mask) => flat * mask,
            None => flat,
        }
    }
}

impl ProposedUpdate {
    fn shallow_clone(&self) -> Self {
        Self {
            gradient_norm: self.gradient_norm.shallow_clone(),
            first_moment: self.first_moment.shallow_clone(),
            second_moment: self.second_moment.shallow_clone(),
            change: self.change.shallow_clone(),
            ema_share: self.ema_share.shallow_clone(),
        }
    }

    /// Takes the step, without allocating.
    pub fn commit(self, state: &mut StateVectors<Tensor>) {
        state.weights -= self.change;
        state.first_moment.copy_(&self.first_moment);
        state.second_moment.copy_(&self.second_moment);
        let _ = state.ema.lerp_tensor_(&state.weights, &self.ema_share);
    }
}

/// Equal matrices at even distances in the flat vectors. One batched product serves them all, with no copy.
struct MatrixStack {
    size: MatrixSize,
    count: usize,
    /// Where the first matrix starts.
    start: usize,
    /// From the start of one matrix to that of the next.
    stride: usize,
}

impl MatrixStack {
    /// Groups the parameters that Muon updates.
    fn all(parameters: &[ParameterRule]) -> Vec<Self> {
        let mut stacks: Vec<Self> = Vec::new();
        for parameter in parameters {
            let Algorithm::Muon(size) = parameter.algorithm else { continue };
            let start = parameter.range.start;
            match stacks.last_mut() {
                Some(stack) if stack.size == size && stack.is_continued_at(start) => {
                    stack.stride = (start - stack.start) / stack.count;
                    stack.count += 1;
                }
                _ => stacks.push(Self { size, count: 1, start, stride: parameter.range.len() }),
            }
        }
        stacks
    }

    fn is_continued_at(&self, start: usize) -> bool {
        self.count == 1 || start == self.start + self.count * self.stride
    }

    /// The matrices within a flat tensor: `[count, rows, columns]`.
    fn view(&self, flat: &Tensor) -> Tensor {
        let sizes = [self.count, self.size.rows, self.size.columns].map(|size| size as i64);
        let strides = [self.stride, self.size.columns, 1].map(|stride| stride as i64);
        flat.slice(0, self.start as i64, None, 1).as_strided(sizes, strides, None)
    }
}

/// Moves the singular values of each of a stack of wide matrices to about `scale`.
///
/// Each Newton-Schulz step multiplies from the left by a polynomial of the Gram matrix, so the steps work on that small
/// matrix alone, and the wide one is multiplied once. That squares the condition number, so products must be true fp32.
fn orthogonalize(matrices: &Tensor, scale: f64) -> Tensor {
    let [a, b, c] = NEWTON_SCHULZ;
    let gram = matrices.bmm(&matrices.transpose(1, 2));
    let squared_norms = gram.diagonal(0, 1, 2).sum_dim_intlist(1, false, None).view([-1, 1, 1]) + NORM_FLOOR;
    let identity = Tensor::eye(gram.size()[1], (gram.kind(), gram.device()));
    let mut gram = gram / &squared_norms;
    let mut product = &identity * squared_norms.rsqrt() * scale;
    let constant_term = &identity * a;
    for _ in 0..NEWTON_SCHULZ_STEPS {
        let factor = gram.baddbmm(&gram, &gram, b, c) + &constant_term;
        gram = factor.bmm(&gram).bmm(&factor);
        product = factor.bmm(&product);
    }
    product.bmm(matrices)
}

#[cfg(test)]
mod tests {
    use spar_config::Part;
    use spar_encoding::Geometry;
    use spar_model::{Checkpoint, Model, Parameter};
    use tch::nn::{self, OptimizerConfig};

    use super::*;
    use crate::{cpu::update::CpuUpdate, step::update_rule::MUON_RMS};

    const SHAPE: Shape = Shape::resnet(Geometry::placement(3, 3, 2), 2, 16, 4);

    fn random(seed: u64) -> Tensor {
        Tensor::from_slice(Model::random("test", SHAPE, seed).weights())
    }

    fn state_at(weights: Tensor) -> StateVectors<Tensor> {
        StateVectors {
            ema: weights.copy(),
            first_moment: weights.zeros_like(),
            second_moment: weights.zeros_like(),
            weights,
        }
    }

    fn without_clipping(weight_decay: f64) -> TorchUpdate {
        let training = Training { weight_decay, max_gradient_norm: 1e6, ..Training::default() };
        TorchUpdate::new(SHAPE, &training, Device::Cpu)
    }

    impl TorchUpdate {
        /// Returns the gradient's norm.
        fn apply(&self, state: &mut StateVectors<Tensor>, gradient: Tensor, rate: f64, number: u64) -> f64 {
            let update =
                self.propose(state, &gradient, TrainingStep { number, rate, batch_size: 1 }).unwrap();
            let norm = update.gradient_norm.double_value(&[]);
            update.commit(state);
            norm
        }
    }

    fn matrix(flat: &Tensor, parameter: &Parameter) -> Tensor {
        flat.narrow(0, parameter.range.start as i64, parameter.range.len() as i64)
            .view([parameter.dims[0] as i64, -1])
    }

    fn largest(tensor: &Tensor) -> f64 {
        tensor.abs().max().double_value(&[])
    }

    #[test]
    fn outside_the_tower_it_matches_libtorchs_adamw_and_spares_biases() {
        for parameter in SHAPE.parameters().iter().filter(|parameter| !parameter.is_hidden_matrix()) {
            let mut ours = state_at(random(0));
            let update = without_clipping(0.1);
            let store = nn::VarStore::new(Device::Cpu);
            let theirs = store.root().var_copy("weights", &ours.weights);
            let decay = if parameter.is_bias() { 0.0 } else { 0.1 };
            let mut reference = nn::adamw(0.9, 0.99, decay).build(&store, 0.01).unwrap();
            for step in 1..=20 {
                update.apply(&mut ours, random(step), 0.01, step);
                reference.backward_step(&theirs.dot(&random(step)));
            }
            assert!(largest(&matrix(&(ours.weights - theirs), parameter)) < 1e-5, "{}", parameter.name());
        }
    }

    #[test]
    fn each_convolution_steps_against_its_gradients_polar_factor() {
        let mut state = state_at(random(0).zeros_like());
        without_clipping(0.0).apply(&mut state, random(1), 1.0, 1);
        for parameter in SHAPE.parameters().iter().filter(|parameter| parameter.is_hidden_matrix()) {
            let (u, _, v) = matrix(&random(1), parameter).svd(true, true);
            // In the gradient's own bases, the step is diagonal with entries near minus one.
            let step = u.tr().mm(&matrix(&state.weights, parameter)).mm(&v) / (MUON_RMS * 12.0);
            assert!(largest(&(step + Tensor::eye(16, tch::kind::FLOAT_CPU))) < 0.35);
        }
    }

    #[test]
    fn a_towers_convolutions_are_one_batched_product() {
        let stacks = without_clipping(0.0).muon_stacks;
        assert_eq!(stacks.iter().map(|stack| stack.count).collect::<Vec<_>>(), [2 * SHAPE.blocks]);
    }

    /// Some gradients are clipped, some are not, one is zero, and three are not finite or overflow.
    fn eventful_gradient(shape: Shape, number: u64) -> Vec<f32> {
        let scale = [1e-4, 3.0, 0.02][number as usize % 3];
        let mut gradient: Vec<f32> =
            Model::random("test", shape, number).weights().iter().map(|weight| scale * weight).collect();
        match number {
            7 => gradient[5] = f32::NAN,
            20 => *gradient.last_mut().unwrap() = f32::INFINITY,
            21 => gradient.fill(1e30),
            30 => gradient.fill(0.0),
            _ => {}
        }
        gradient
    }

    #[test]
    fn the_cpus_own_update_agrees_within_rounding() {
        let cases =
            [(16, vec![]), (48, vec![]), (16, vec![Part::Tower]), (32, vec![Part::Policy, Part::Value])];
        for (channels, frozen) in cases {
            let shape = Shape { channels, ..SHAPE };
            let training = Training {
                weight_decay: 0.1,
                average_share: 0.2,
                frozen: frozen.into(),
                ..Training::default()
            };
            let start = Model::random("test", shape, 0);
            let mut theirs = state_at(Tensor::from_slice(start.weights()));
            let mut ours = StateVectors::of(&Checkpoint::starting_from(start.clone()));
            let their_update = TorchUpdate::new(shape, &training, Device::Cpu);
            let mut our_update = CpuUpdate::new(shape, &training);

            let mut norms = Vec::new();
            for number in 1..=60 {
                let gradient = eventful_gradient(shape, number);
                let step = TrainingStep { number, rate: 0.01, batch_size: 1 };
                let found = f64::from(our_update.apply(&mut ours, &gradient, step));
                let expected =
                    their_update.apply(&mut theirs, Tensor::from_slice(&gradient), step.rate, number);
                assert_eq!(found.is_finite(), expected.is_finite(), "step {number}");
                assert!(!found.is_finite() || (found - expected).abs() <= 1e-5 * expected, "step {number}");
                norms.push(found);
            }
            assert_eq!(norms.iter().filter(|norm| !norm.is_finite()).count(), 3);
            assert!(norms[0] > training.max_gradient_norm && norms[2] < training.max_gradient_norm);

            for (name, ours, theirs) in [
                ("weights", &ours.weights, &theirs.weights),
                ("EMA", &ours.ema, &theirs.ema),
                ("first moment", &ours.first_moment, &theirs.first_moment),
                ("second moment", &ours.second_moment, &theirs.second_moment),
            ] {
                let difference = largest(&(Tensor::from_slice(ours) - theirs));
                println!("{channels} channels, {name}: off by {difference:.1e} in {:.1e}", largest(theirs));
                assert!(difference < 1e-5 * largest(theirs), "{name}");
            }
            for parameter in shape.parameters() {
                let has_moved =
                    ours.weights[parameter.range.clone()] != start.weights()[parameter.range.clone()];
                assert_eq!(has_moved, !training.frozen.contains(&parameter.part), "{}", parameter.name());
            }
        }
    }
}
