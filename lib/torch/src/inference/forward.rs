//! The fast path for play on a GPU. It reads and writes only buffers that never move, so that a CUDA graph
//! can replay it.

use spar_encoding::Geometry;
use spar_model::{Architecture, Head, Layer, Shape};
use tch::{Device, Kind, Tensor};

use super::{
    output_layout::OutputLayout,
    weights::{Layers, packed_len, padded_channels},
};
use crate::{
    Unpacker,
    network::{by_square, channels_last, global_pool},
};

/// From `[batch, channels]` to `[batch, channels, 1, 1]`, channels last.
fn as_one_square(vectors: &Tensor) -> Tensor {
    vectors.unsqueeze(1).unsqueeze(1).permute([0, 3, 1, 2])
}

/// Repeats `[batch or 1, channels, rows or 1, cols or 1]` to the given size, channels last.
fn broadcast(boards: &Tensor, size: [i64; 4]) -> Tensor {
    if boards.size() == size {
        return channels_last(boards);
    }
    // libtorch copies a broadcast tensor one element at a time, so larger elements make the copy several times faster.
    let words = boards.permute([0, 2, 3, 1]).view_dtype(Kind::Int64);
    let [batch, _, rows, cols] = size;
    let repeated = words.expand([batch, rows, cols, -1], false).contiguous();
    repeated.view_dtype(boards.kind()).permute([0, 3, 1, 2])
}

pub(super) struct Forward {
    shape: Shape,
    is_fused: bool,
    /// The slot that a model's packed weights are copied into.
    pub weights: Tensor,
    layers: Layers,
    /// The fused convolution must have a bias, even where that has been added to something else.
    zero_bias: Tensor,
    unpacker: Unpacker,
    /// The board of inputs, `[max_batch, squares, padded board_inputs]`. The ones and the padding never change.
    boards: Tensor,
    /// The vector of inputs, `[max_batch, padded vector_inputs]`.
    vectors: Tensor,
    pub output: Tensor,
    pub output_layout: OutputLayout,
}

impl Forward {
    pub fn new(shape: Shape, max_batch: usize, kind: Kind, is_fused: bool, device: Device) -> Self {
        let zeros = |dims: &[usize]| {
            let dims: Vec<i64> = dims.iter().map(|&dim| dim as i64).collect();
            Tensor::zeros(dims, (kind, device))
        };
        let weights = zeros(&[packed_len(shape) as usize]);
        let boards = zeros(&[max_batch, shape.geometry.squares(), padded_channels(shape.board_inputs())]);
        if let Some(ones) = shape.board_inputs().checked_sub(1) {
            let _ = boards.select(2, ones as i64).fill_(1);
        }
        let output_layout = OutputLayout::new(shape, max_batch);
        Self {
            shape,
            is_fused,
            layers: Layers::of(shape, &weights),
            weights,
            zero_bias: zeros(&[shape.channels]),
            unpacker: Unpacker::new(shape, kind, device),
            boards,
            vectors: zeros(&[max_batch, padded_channels(shape.vector_inputs())]),
            output: zeros(&[output_layout.len]),
            output_layout,
        }
    }

    /// Fills the output from the positions' inputs, `[batch, input_words]` of int64.
    pub fn launch(&self, words: &Tensor) {
        let batch = words.size()[0];
        let boards = self.boards.narrow(0, 0, batch);
        let vectors = self.vectors.narrow(0, 0, batch);
        self.unpack(words, &boards, &vectors);
        match self.shape.architecture {
            Architecture::ResNet => {
                let mut trunk = self.stem(&boards, &vectors);
                for block in 0..self.shape.blocks {
                    trunk = self.block(block, &trunk);
                }
                self.heads(&by_square(&trunk).flatten(0, 1), &global_pool(&trunk));
            }
            Architecture::Module => unreachable!("only Python runs a module"),
            Architecture::Mlp => {
                let trunk = self.dense_tower(&vectors);
                self.heads(&trunk, &trunk);
            }
        }
    }

    /// Writes the inputs into their buffers.
    fn unpack(&self, words: &Tensor, boards: &Tensor, vectors: &Tensor) {
        let fill_start = |buffer: &Tensor, numbers: &Tensor| {
            let width = *numbers.size().last().expect("an input has a dimension");
            buffer.narrow(-1, 0, width).copy_(numbers);
        };
        // Most board games have only bit planes, which need fewer kernels.
        if self.shape.vector_inputs() == 0 && self.shape.geometry.real_planes == 0 {
            return fill_start(boards, &self.unpacker.planes(words));
        }
        let input = self.unpacker.input(words);
        if let Some(board) = &input.board {
            fill_start(boards, &by_square(board));
        }
        if let Some(vector) = &input.vector {
            fill_start(vectors, vector);
        }
    }

    fn linear(&self, layer: Layer, vectors: &Tensor) -> Tensor {
        vectors.linear(self.layers.weight(layer), Some(self.layers.bias(layer)))
    }

    fn dense_tower(&self, vectors: &Tensor) -> Tensor {
        let stem = Layer::VectorStem;
        let mut trunk = self.layers.bias(stem).addmm(vectors, self.layers.weight(stem)).relu_();
        for block in 0..self.shape.blocks {
            let branch = self.linear(Layer::DenseIn(block), &trunk).relu_();
            trunk += self.linear(Layer::DenseOut(block), &branch);
            let _ = trunk.relu_();
        }
        trunk
    }

    fn stem(&self, boards: &Tensor, vectors: &Tensor) -> Tensor {
        let rows = self.shape.geometry.rows as i64;
        let cols = self.shape.geometry.cols as i64;
        let as_boards =
            |squares: &Tensor, count: i64| squares.view([count, rows, cols, -1]).permute([0, 3, 1, 2]);
        let mut addend = as_boards(self.layers.weight(Layer::PositionEmbedding), 1);
        if self.shape.vector_inputs() > 0 {
            addend = &addend + as_one_square(&vectors.mm(self.layers.weight(Layer::VectorStem)));
        }
        self.convolve_add_relu(&as_boards(boards, boards.size()[0]), Layer::Stem, None, &addend)
    }

    fn block(&self, block: usize, trunk: &Tensor) -> Tensor {
        let first = Layer::BlockIn(block);
        let second = Layer::BlockOut(block);
        // The first convolution's bias is added here, once for a position and not once for each square.
        let pool_weight = self.layers.weight(Layer::Pool(block));
        let pooled = global_pool(trunk).linear(pool_weight, Some(self.layers.bias(first)));
        let branch = self.convolve_add_relu(trunk, first, None, &as_one_square(&pooled));
        self.convolve_add_relu(&branch, second, Some(self.layers.bias(second)), trunk)
    }

    /// `relu(convolution + bias + addend)`. The addend may be broadcast.
    fn convolve_add_relu(
        &self,
        input: &Tensor,
        layer: Layer,
        bias: Option<&Tensor>,
        addend: &Tensor,
    ) -> Tensor {
        let weight = self.layers.weight(layer);
        if !self.is_fused {
            let mut sum = input.conv2d(weight, bias, 1, 1, 1, 1);
            sum += addend;
            return sum.relu_();
        }
        let Geometry { rows, cols, .. } = self.shape.geometry;
        let addend =
            broadcast(addend, [input.size()[0], self.shape.channels as i64, rows as i64, cols as i64]);
        let bias = bias.unwrap_or(&self.zero_bias);
        input.cudnn_convolution_add_relu(weight, &addend, 1, Some(bias), [1, 1], [1, 1], [1, 1], 1)
    }

    /// Takes the trunk, `[batch * trunk_rows, channels]`, and its mean for each position, `[batch, channels]`.
    fn heads(&self, rows: &Tensor, means: &Tensor) {
        let linear_into_output = |input: &Tensor, layer: Layer, start: usize| {
            let weight = self.layers.weight(layer);
            let size = [input.size()[0], weight.size()[0]];
            let output = self.output.narrow(0, start as i64, size[0] * size[1]).view(size);
            let _ = self.layers.bias(layer).addmm_out(&output, input, &weight.tr());
        };
        // A ResNet's policy has no layer if no action belongs to a square.
        if self.output_layout.policy_start < self.output_layout.len {
            linear_into_output(rows, Layer::Head(Head::Policy), self.output_layout.policy_start);
        }
        linear_into_output(&self.linear(Layer::Hidden, means).relu_(), Layer::Head(Head::Value), 0);
    }
}
