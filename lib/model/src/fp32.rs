//! The network in plain fp32: the definition that faster backends are held to.

use spar_encoding::{Answers, Batch, Encoded, Geometry, bits};

use crate::{
    Backend, BackendError, Layer, Model,
    heads::{self, Heads},
};

/// Slow, simple and exact.
pub struct Fp32Backend {
    geometry: Geometry,
    stem: Conv,
    /// `[squares, channels]`
    squares: Vec<f32>,
    /// Each with its pooling weights, `[channels, channels]`.
    blocks: Vec<([Conv; 2], Vec<f32>)>,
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
        let block = |index| {
            let convs = [Layer::BlockIn(index), Layer::BlockOut(index)].map(|layer| Conv::new(model, layer));
            (convs, model.layer(Layer::Pool(index)).0.to_vec())
        };
        Self {
            geometry: model.shape().geometry,
            stem: Conv::new(model, Layer::Stem),
            squares: model.layer(Layer::Squares).0.to_vec(),
            blocks: (0..model.shape().blocks).map(block).collect(),
            heads: Heads::new(model),
        }
    }

    fn tower(&self, position: Encoded<'_>) -> Vec<f32> {
        // The second term repeats for each square if it is only one square long.
        let relu_of_sum = |a: Vec<f32>, b: &[f32]| -> Vec<f32> {
            a.iter().zip(b.iter().cycle()).map(|(a, b)| (a + b).max(0.0)).collect()
        };
        let (geometry, mut mean) = (self.geometry, vec![0.0; self.stem.bias.len()]);
        let stem = relu_of_sum(self.stem.apply(geometry, &unpack(geometry, position.planes)), &self.squares);
        self.blocks.iter().fold(stem, |trunk, ([first, second], pool)| {
            heads::mean(&trunk, &mut mean);
            let pooled: Vec<f32> =
                pool.chunks(mean.len()).map(|row| row.iter().zip(&mean).map(|(w, x)| w * x).sum()).collect();
            relu_of_sum(second.apply(geometry, &relu_of_sum(first.apply(geometry, &trunk), &pooled)), &trunk)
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
