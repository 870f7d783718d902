//! The ResNet's fast path for play on a GPU. It reads and writes only buffers that never move, so that a CUDA graph
//! can replay it.

use spar_encoding::Geometry;
use spar_model::{Architecture, Head, Layer, Shape};
use tch::{Device, Kind, Tensor};

use super::weights::{Layers, packed_len, padded_channels};
use crate::{
    Unpacker,
    network::{channels_last, global_pool},
};

/// Where each number of a batch's results lies in [`Forward::output`].
///
/// First come the value and the extra actions' logits of every position, `[max_batch, pooled_width]`. Then come the
/// logits of the actions on the board, `[max_batch, squares, square_width]`.
pub(super) struct OutputLayout {
    pooled_width: usize,
    square_width: usize,
    board_start: usize,
    /// Indexed by action. The lookup runs for every legal action, and is quicker than a division.
    logits: Vec<LogitPlace>,
}

/// Where one action's logit lies.
struct LogitPlace {
    /// For the first position of a batch.
    first: usize,
    /// From one position to the next.
    stride: usize,
}

impl OutputLayout {
    fn new(geometry: Geometry, max_batch: usize) -> Self {
        let squares = geometry.squares();
        let pooled_width = padded_channels(1 + geometry.extra_actions);
        let square_width = padded_channels(geometry.action_planes);
        // cuBLASLt's fused product wants its output aligned.
        let board_start = (max_batch * pooled_width).next_multiple_of(128);
        let place = |action: usize| match action.checked_sub(geometry.action_planes * squares) {
            Some(extra) => LogitPlace { first: 1 + extra, stride: pooled_width },
            None => LogitPlace {
                first: board_start + action % squares * square_width + action / squares,
                stride: squares * square_width,
            },
        };
        Self { pooled_width, square_width, board_start, logits: (0..geometry.actions()).map(place).collect() }
    }

    /// Where a position's value lies, before tanh.
    pub fn value_index(&self, position: usize) -> usize {
        position * self.pooled_width
    }

    pub fn logit_index(&self, position: usize, action: usize) -> usize {
        let LogitPlace { first, stride } = self.logits[action];
        first + position * stride
    }
}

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
    /// `[max_batch, squares, padded channels]`: the planes, then ones, then zeros. Only the planes ever change.
    input: Tensor,
    pub output: Tensor,
    pub output_layout: OutputLayout,
}

impl Forward {
    pub fn new(shape: Shape, max_batch: usize, kind: Kind, is_fused: bool, device: Device) -> Self {
        assert_eq!(shape.architecture, Architecture::ResNet);
        let geometry = shape.geometry;
        let zeros = |len: usize| Tensor::zeros([len as i64], (kind, device));
        let weights = zeros(packed_len(shape) as usize);
        let input_channels = padded_channels(geometry.planes + 1);
        let all_squares = max_batch * geometry.squares();
        let input = zeros(all_squares * input_channels).view([max_batch as i64, -1, input_channels as i64]);
        let _ = input.select(2, geometry.planes as i64).fill_(1);
        let output_layout = OutputLayout::new(geometry, max_batch);
        Self {
            shape,
            is_fused,
            layers: Layers::of(shape, &weights),
            weights,
            zero_bias: zeros(shape.channels),
            unpacker: Unpacker::new(shape, kind, device),
            input,
            output: zeros(output_layout.board_start + all_squares * output_layout.square_width),
            output_layout,
        }
    }

    /// Fills the output from the positions' planes, `[batch, input_words]` of int64.
    pub fn launch(&self, planes: &Tensor) {
        let mut trunk = self.stem(planes);
        for block in 0..self.shape.blocks {
            trunk = self.block(block, &trunk);
        }
        self.heads(&trunk);
    }

    fn stem(&self, planes: &Tensor) -> Tensor {
        let batch = planes.size()[0];
        let rows = self.shape.geometry.rows as i64;
        let cols = self.shape.geometry.cols as i64;
        let as_boards =
            |squares: &Tensor, count: i64| squares.view([count, rows, cols, -1]).permute([0, 3, 1, 2]);
        let input = self.input.narrow(0, 0, batch);
        input.narrow(2, 0, self.shape.geometry.planes as i64).copy_(&self.unpacker.planes(planes));
        let embedding = as_boards(self.layers.weight(Layer::PositionEmbedding), 1);
        self.convolve_add_relu(&as_boards(&input, batch), Layer::Stem, None, &embedding)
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

    fn heads(&self, trunk: &Tensor) {
        let linear_into_output = |input: &Tensor, layer: Layer, start: usize| {
            let weight = self.layers.weight(layer);
            let size = [input.size()[0], weight.size()[0]];
            let output = self.output.narrow(0, start as i64, size[0] * size[1]).view(size);
            let _ = self.layers.bias(layer).addmm_out(&output, input, &weight.tr());
        };
        let by_square = trunk.permute([0, 2, 3, 1]).flatten(0, 2);
        linear_into_output(&by_square, Layer::Head(Head::Policy), self.output_layout.board_start);
        let hidden_bias = self.layers.bias(Layer::Hidden);
        let mut hidden = global_pool(trunk).linear(self.layers.weight(Layer::Hidden), Some(hidden_bias));
        linear_into_output(&hidden.relu_(), Layer::Head(Head::Value), 0);
    }
}
