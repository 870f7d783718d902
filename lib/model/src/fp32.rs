//! The network in plain fp32: the definition that faster backends are held to.

use spar_encoding::{Answers, Batch, Encoded, Geometry, bits};

use crate::{Backend, BackendError, Layer, Model, heads::Heads};

/// Slow, simple and exact.
pub struct Fp32Backend {
    geometry: Geometry,
    stem: Conv,
    blocks: Vec<[Conv; 2]>,
    heads: Heads,
}

/// A 3x3 convolution with zero padding.
pub(crate) struct Conv {
    /// `[3, 3, inputs, outputs]`
    weight: Vec<f32>,
    bias: Vec<f32>,
}

impl Conv {
    pub fn new(model: &Model, layer: Layer) -> Self {
        let (weight, bias) = model.layer(layer);
        let (outputs, inputs) = (bias.len(), weight.len() / bias.len() / 9);
        let source =
            |i: usize| weight[(i % outputs * inputs + i / outputs % inputs) * 9 + i / outputs / inputs];
        Self { weight: (0..weight.len()).map(source).collect(), bias: bias.to_vec() }
    }

    /// `[squares, inputs]` to `[squares, outputs]`.
    pub fn apply(&self, Geometry { rows, cols, .. }: Geometry, input: &[f32]) -> Vec<f32> {
        let (outputs, inputs) = (self.bias.len(), input.len() / (rows * cols));
        let mut output = self.bias.repeat(rows * cols);
        for (square, sums) in output.chunks_mut(outputs).enumerate() {
            for (tap, weights) in self.weight.chunks(inputs * outputs).enumerate() {
                let (row, col) =
                    ((square / cols + tap / 3).wrapping_sub(1), (square % cols + tap % 3).wrapping_sub(1));
                if row >= rows || col >= cols {
                    continue;
                }
                for (x, weights) in input[(row * cols + col) * inputs..].iter().zip(weights.chunks(outputs)) {
                    sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += x * weight);
                }
            }
        }
        output
    }
}

/// The stem's input, `[squares, planes + 1]`, with the plane of ones last.
pub(crate) fn unpack(geometry: Geometry, planes: &[u64]) -> Vec<f32> {
    let width = geometry.planes + 1;
    let mut input: Vec<f32> =
        (0..geometry.squares() * width).map(|i| f32::from(i % width == width - 1)).collect();
    for (plane, words) in planes.chunks(geometry.plane_words()).enumerate() {
        bits::of(words).for_each(|square| input[square * width + plane] = 1.0);
    }
    input
}

impl Fp32Backend {
    /// Prepares a model.
    pub fn new(model: &Model) -> Self {
        let block =
            |index| [Layer::BlockIn(index), Layer::BlockOut(index)].map(|layer| Conv::new(model, layer));
        Self {
            geometry: model.shape().geometry,
            stem: Conv::new(model, Layer::Stem),
            blocks: (0..model.shape().blocks).map(block).collect(),
            heads: Heads::new(model),
        }
    }

    fn tower(&self, position: Encoded<'_>) -> Vec<f32> {
        let relu = |values: Vec<f32>| values.into_iter().map(|x| x.max(0.0)).collect::<Vec<f32>>();
        let stem = relu(self.stem.apply(self.geometry, &unpack(self.geometry, position.planes)));
        self.blocks.iter().fold(stem, |trunk, [first, second]| {
            let branch = second.apply(self.geometry, &relu(first.apply(self.geometry, &trunk)));
            relu(branch.iter().zip(trunk).map(|(branch, trunk)| branch + trunk).collect())
        })
    }
}

impl Backend for Fp32Backend {
    fn evaluate(&mut self, batch: &Batch, answers: &mut Answers) -> Result<(), BackendError> {
        answers.clear();
        for position in batch.iter() {
            let trunk = self.tower(position);
            self.heads.answer(&trunk, position.legal, answers);
        }
        Ok(())
    }

    fn name(&self) -> String {
        "fp32".into()
    }
}
