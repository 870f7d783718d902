//! The heads that play uses, the policy and the value, in fp32 on top of any CPU tower.

use std::hint::black_box;

use spar_encoding::{MAX_PLAYERS, NetworkOutputs, bits};

use super::{SIMD_BLOCK, pooling::global_pool};
use crate::{Head, Layer, Model, Shape, values_of};

pub(crate) struct PlayHeads {
    shape: Shape,
    policy: Linear,
    hidden: HiddenLayer,
    value: Linear,
    /// `[channels]`
    pooled: Vec<f32>,
    /// `[value_units]`, padded to whole SIMD blocks.
    units: Vec<f32>,
}

struct Linear {
    /// `[outputs, inputs]`, each row padded to whole SIMD blocks.
    weight: Vec<f32>,
    bias: Vec<f32>,
}

impl Linear {
    fn new(model: &Model, layer: Layer) -> Self {
        let (weight, bias) = model.layer(layer);
        // A ResNet's policy has no layer if no action belongs to a square.
        let inputs = weight.len().checked_div(bias.len()).unwrap_or(SIMD_BLOCK);
        let padding = vec![0.0; inputs.next_multiple_of(SIMD_BLOCK) - inputs];
        Self {
            weight: weight.chunks(inputs).flat_map(|row| [row, &padding].concat()).collect(),
            bias: bias.to_vec(),
        }
    }

    #[inline(always)]
    fn output(&self, index: usize, input: &[f32]) -> f32 {
        let row = &self.weight[index * input.len()..][..input.len()];
        let mut sums = [0.0; SIMD_BLOCK];
        for (w, x) in row.as_chunks::<SIMD_BLOCK>().0.iter().zip(input.as_chunks::<SIMD_BLOCK>().0) {
            sums = std::array::from_fn(|i| sums[i] + w[i] * x[i]);
        }
        // Seeing how the sums are folded, the compiler would narrow the loop above to two lanes.
        let sums = black_box(sums);
        let half: [f32; 8] = std::array::from_fn(|i| sums[i] + sums[i + 8]);
        let quarter: [f32; 4] = std::array::from_fn(|i| half[i] + half[i + 4]);
        (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]) + self.bias[index]
    }
}

/// The value's hidden layer. All its outputs are needed, so it computes a SIMD block of them at a time.
struct HiddenLayer {
    /// `[blocks of outputs, inputs]`
    weight: Vec<[f32; SIMD_BLOCK]>,
    /// `[blocks of outputs]`
    bias: Vec<[f32; SIMD_BLOCK]>,
}

impl HiddenLayer {
    fn new(model: &Model) -> Self {
        let (weight, bias) = model.layer(Layer::Hidden);
        let inputs = weight.len() / bias.len();
        let block = |numbers: &[f32], start: usize, stride: usize| {
            std::array::from_fn(|i| numbers.get(start + i * stride).copied().unwrap_or(0.0))
        };
        let rows = weight.chunks(SIMD_BLOCK * inputs);
        Self {
            weight: rows.flat_map(|rows| (0..inputs).map(move |input| block(rows, input, inputs))).collect(),
            bias: bias.chunks(SIMD_BLOCK).map(|bias| block(bias, 0, 1)).collect(),
        }
    }

    /// Replaces `units` by the outputs, after ReLU. The inputs are a whole number of SIMD blocks.
    #[inline(always)]
    fn apply(&self, input: &[f32], units: &mut [f32]) {
        let blocks = self.weight.chunks_exact(input.len()).zip(&self.bias);
        for (units, (weight, bias)) in units.as_chunks_mut::<SIMD_BLOCK>().0.iter_mut().zip(blocks) {
            // Four sums, so that each addition need not wait for the last.
            let mut sums = [*bias, [0.0; SIMD_BLOCK], [0.0; SIMD_BLOCK], [0.0; SIMD_BLOCK]];
            for (rows, numbers) in weight.as_chunks::<4>().0.iter().zip(input.as_chunks::<4>().0) {
                for part in 0..4 {
                    sums[part] = std::array::from_fn(|i| sums[part][i] + rows[part][i] * numbers[part]);
                }
            }
            *units =
                std::array::from_fn(|i| ((sums[0][i] + sums[1][i]) + (sums[2][i] + sums[3][i])).max(0.0));
        }
    }
}

impl PlayHeads {
    pub fn new(model: &Model) -> Self {
        let shape = model.shape();
        Self {
            shape,
            policy: Linear::new(model, Layer::Head(Head::Policy)),
            hidden: HiddenLayer::new(model),
            value: Linear::new(model, Layer::Head(Head::Value)),
            pooled: vec![0.0; shape.channels],
            units: vec![0.0; shape.value_units.next_multiple_of(SIMD_BLOCK)],
        }
    }

    /// Appends the network's output for a trunk, `[squares, channels]` or `[channels]`. Only legal actions are computed.
    #[inline(always)]
    pub fn push_output(&mut self, trunk: &[f32], legal: &[u64], outputs: &mut NetworkOutputs) {
        let Shape { architecture, geometry, channels, .. } = self.shape;
        let squares = geometry.squares();
        global_pool(trunk, &mut self.pooled);
        self.hidden.apply(&self.pooled, &mut self.units);
        let values = geometry.value_logits();
        let logits =
            bits::of(legal).map(|action| match action.checked_sub(geometry.action_planes * squares) {
                _ if !architecture.is_spatial() => self.policy.output(action, trunk),
                None => {
                    self.policy.output(action / squares, &trunk[action % squares * channels..][..channels])
                }
                Some(extra) => self.value.output(values + extra, &self.units),
            });
        // A plain loop, since a closure might not be inlined, and would then lose the caller's instruction set.
        let mut sums = [0.0; MAX_PLAYERS];
        for (index, sum) in sums[..values].iter_mut().enumerate() {
            *sum = self.value.output(index, &self.units);
        }
        outputs.push_values(values_of(geometry, &sums), logits);
    }
}
