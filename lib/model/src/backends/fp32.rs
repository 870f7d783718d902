//! Any architecture in plain fp32: the reference that faster backends are compared with.

use spar_encoding::{Batch, Geometry, NetworkOutputs};

use super::{play_heads::PlayHeads, pooling};
use crate::{
    Backend, BackendError, Layer, Model, Operation, ParameterKind, Part, Shape, TowerInput, TowerOps,
};

/// Slow, simple and exact.
pub struct Fp32Backend {
    shape: Shape,
    tower: TowerWeights,
    heads: PlayHeads,
}

impl Fp32Backend {
    /// Prepares a model.
    pub fn new(model: &Model) -> Self {
        Self { shape: model.shape(), tower: TowerWeights::new(model), heads: PlayHeads::new(model) }
    }
}

impl Backend for Fp32Backend {
    fn evaluate(&mut self, batch: &Batch, outputs: &mut NetworkOutputs) -> Result<(), BackendError> {
        outputs.clear();
        for position in batch.iter() {
            let input = unpack(self.shape, position.planes);
            let trunk = self.shape.architecture.forward(&mut self.tower, self.shape, &input);
            self.heads.push_output(&trunk, position.legal, outputs);
        }
        Ok(())
    }

    fn name(&self) -> String {
        "fp32".into()
    }
}

/// A position's inputs, `[input_words]`, as floats.
pub(super) fn unpack(shape: Shape, words: &[u64]) -> TowerInput<Vec<f32>> {
    let board = (shape.board_inputs() > 0).then(|| {
        let mut board = vec![0.0; shape.geometry.squares() * shape.board_inputs()];
        shape.write_board(words, &mut board, shape.board_inputs());
        board
    });
    let vector = (shape.vector_inputs() > 0).then(|| {
        let mut entries = Vec::new();
        shape.push_vector_entries(words, &mut entries);
        let mut vector = vec![0.0; shape.vector_inputs()];
        for (index, number) in entries {
            vector[index] = number;
        }
        vector
    });
    TowerInput { board, vector }
}

/// One layer's numbers.
pub(super) struct LayerWeights {
    /// As in the model, except that a convolution's is `[3, 3, inputs, outputs]`.
    weight: Vec<f32>,
    /// Empty if the layer has none.
    bias: Vec<f32>,
}

impl LayerWeights {
    /// Reorders a convolution's weight so that its innermost loop runs over the outputs.
    pub fn of_convolution(model: &Model, layer: Layer) -> Self {
        let (weight, bias) = model.layer(layer);
        let outputs = bias.len();
        let inputs = weight.len() / outputs / 9;
        let reordered = |index: usize| {
            let tap = index / outputs / inputs;
            let input = index / outputs % inputs;
            let output = index % outputs;
            weight[(output * inputs + input) * 9 + tap]
        };
        Self { weight: (0..weight.len()).map(reordered).collect(), bias: bias.to_vec() }
    }

    /// A 3x3 convolution with zero padding, from `[squares, inputs]` to `[squares, outputs]`.
    pub fn convolve(&self, Geometry { rows, cols, .. }: Geometry, input: &[f32]) -> Vec<f32> {
        let outputs = self.bias.len();
        let inputs = input.len() / (rows * cols);
        let mut output = self.bias.repeat(rows * cols);
        for (square, sums) in output.chunks_mut(outputs).enumerate() {
            for (tap, weights) in self.weight.chunks(inputs * outputs).enumerate() {
                let row = (square / cols + tap / 3).wrapping_sub(1);
                let col = (square % cols + tap % 3).wrapping_sub(1);
                if row >= rows || col >= cols {
                    continue;
                }
                for (x, weights) in input[(row * cols + col) * inputs..].iter().zip(weights.chunks(outputs)) {
                    for (sum, weight) in sums.iter_mut().zip(weights) {
                        *sum += x * weight;
                    }
                }
            }
        }
        output
    }
}

struct TowerWeights {
    geometry: Geometry,
    layers: Vec<(Layer, LayerWeights)>,
}

impl TowerWeights {
    fn new(model: &Model) -> Self {
        let mut layers = Vec::new();
        for parameter in model.shape().parameters() {
            if parameter.part != Part::Tower || parameter.kind != ParameterKind::Matrix {
                continue;
            }
            let weights = if parameter.operation == Operation::Convolution {
                LayerWeights::of_convolution(model, parameter.layer)
            } else {
                let (weight, bias) = model.layer(parameter.layer);
                LayerWeights { weight: weight.to_vec(), bias: bias.to_vec() }
            };
            layers.push((parameter.layer, weights));
        }
        Self { geometry: model.shape().geometry, layers }
    }

    fn layer(&self, wanted: Layer) -> &LayerWeights {
        let found = self.layers.iter().find(|(layer, _)| *layer == wanted);
        &found.expect("the layer belongs to the shape").1
    }
}

/// A tensor holds one position: `[squares, channels]` or `[channels]`.
impl TowerOps for TowerWeights {
    type Tensor = Vec<f32>;

    fn convolve(&mut self, layer: Layer, board: &Vec<f32>) -> Vec<f32> {
        self.layer(layer).convolve(self.geometry, board)
    }

    fn linear(&mut self, layer: Layer, vector: &Vec<f32>) -> Vec<f32> {
        let LayerWeights { weight, bias } = self.layer(layer);
        let dot = |row: &[f32]| row.iter().zip(vector).map(|(w, x)| w * x).sum();
        let mut output: Vec<f32> = weight.chunks(vector.len()).map(dot).collect();
        for (sum, bias) in output.iter_mut().zip(bias) {
            *sum += bias;
        }
        output
    }

    fn sparse_linear(&mut self, layer: Layer, vector: &Vec<f32>) -> Vec<f32> {
        let LayerWeights { weight, bias } = self.layer(layer);
        let mut output = bias.clone();
        output.resize(weight.len() / vector.len(), 0.0);
        for (x, row) in vector.iter().zip(weight.chunks(output.len())) {
            for (sum, weight) in output.iter_mut().zip(row) {
                *sum += x * weight;
            }
        }
        output
    }

    fn embedding(&mut self, layer: Layer) -> Vec<f32> {
        self.layer(layer).weight.clone()
    }

    fn global_pool(&mut self, board: &Vec<f32>) -> Vec<f32> {
        let mut mean = vec![0.0; board.len() / self.geometry.squares()];
        pooling::global_pool(board, &mut mean);
        mean
    }

    fn add(&mut self, mut tensor: Vec<f32>, addend: &Vec<f32>) -> Vec<f32> {
        for sums in tensor.chunks_mut(addend.len()) {
            for (sum, term) in sums.iter_mut().zip(addend) {
                *sum += term;
            }
        }
        tensor
    }

    fn relu(&mut self, mut tensor: Vec<f32>) -> Vec<f32> {
        for x in &mut tensor {
            *x = x.max(0.0);
        }
        tensor
    }
}
