//! Any architecture and all heads on libtorch, as a function of one flat tensor of weights.

use std::ops::Range;

use spar_encoding::{Batch, Geometry};
use spar_model::{
    Head, HeadOutput, Layer, Operation, ParameterKind, Part, PerHead, Shape, TowerInput, TowerOps,
};
use tch::{Device, Kind, Tensor};

/// A network's layers, cut from a flat tensor. Gradients flow back to that tensor, in its order.
pub struct Network {
    shape: Shape,
    tensors: Vec<(Layer, ParameterKind, Tensor)>,
}

/// Each head's output, `[batch, head.width(geometry)]` in fp32, before any masking, softmax or tanh.
pub type HeadTensors = PerHead<Tensor>;

/// tch has no memory-format argument, so lay the tensor out as NHWC and view it as NCHW.
pub(crate) fn channels_last(tensor: &Tensor) -> Tensor {
    tensor.permute([0, 2, 3, 1]).contiguous().permute([0, 3, 1, 2])
}

/// From `[batch, channels, rows, cols]`, channels last, to `[batch, squares, channels]`, with no copy.
pub(crate) fn by_square(boards: &Tensor) -> Tensor {
    boards.permute([0, 2, 3, 1]).flatten(1, 2)
}

/// Global average pooling: from `[batch, channels, rows, cols]`, channels last, to `[batch, channels]`.
pub(crate) fn global_pool(boards: &Tensor) -> Tensor {
    by_square(boards).mean_dim(1, false, None)
}

impl Network {
    /// Cuts up `weights`, which is `[shape.weight_count()]`, to compute in `kind`.
    pub fn new(shape: Shape, weights: &Tensor, kind: Kind) -> Self {
        let parameters = shape.parameters();
        let sizes: Vec<i64> = parameters.iter().map(|parameter| parameter.range.len() as i64).collect();
        let pieces = weights.to_kind(kind).split_with_sizes(&sizes, 0);
        let mut tensors = Vec::new();
        for (piece, parameter) in pieces.iter().zip(&parameters) {
            let dims: Vec<i64> = parameter.dims.iter().map(|&dim| dim as i64).collect();
            let mut tensor = piece.view(dims.as_slice());
            if dims.len() == 4 {
                tensor = channels_last(&tensor);
            } else if parameter.operation == Operation::Linear && parameter.part != Part::Tower {
                // These lie at an odd offset in the flat vector, and cuBLASLt's fused product wants them aligned.
                tensor = tensor.copy();
            }
            tensors.push((parameter.layer, parameter.kind, tensor));
        }
        Self { shape, tensors }
    }

    fn find(&self, layer: Layer, kind: ParameterKind) -> Option<&Tensor> {
        self.tensors.iter().find(|entry| entry.0 == layer && entry.1 == kind).map(|(.., tensor)| tensor)
    }

    fn weight(&self, layer: Layer) -> &Tensor {
        self.find(layer, ParameterKind::Matrix).expect("the layer belongs to the shape")
    }

    fn bias(&self, layer: Layer) -> Option<&Tensor> {
        self.find(layer, ParameterKind::Bias)
    }

    /// Runs the output of [`Unpacker::input`].
    pub fn forward(&self, input: &TowerInput<Tensor>) -> HeadTensors {
        let trunk = self.trunk(input);
        if self.shape.architecture.is_spatial() {
            self.heads_of_board(&trunk)
        } else {
            self.heads_of_vector(&trunk)
        }
    }

    fn trunk(&self, input: &TowerInput<Tensor>) -> Tensor {
        let activation =
            |tensor: &Option<Tensor>| tensor.as_ref().map(|tensor| tensor.shallow_clone().into());
        let input = TowerInput { board: activation(&input.board), vector: activation(&input.vector) };
        self.shape.architecture.forward(&mut TorchOps(self), self.shape, &input).complete()
    }

    fn linear(&self, layer: Layer, vectors: &Tensor) -> Tensor {
        vectors.linear(self.weight(layer), self.bias(layer))
    }

    fn heads_of_vector(&self, trunk: &Tensor) -> HeadTensors {
        let hidden = self.linear(Layer::Hidden, trunk).relu_();
        Head::ALL.map(|head| {
            let output = match head {
                _ if head.width(self.shape.geometry) == 0 => trunk.narrow(1, 0, 0),
                Head::Value => self.linear(Layer::Head(head), &hidden),
                _ => self.linear(Layer::Head(head), trunk),
            };
            output.to_kind(Kind::Float)
        })
    }

    fn heads_of_board(&self, trunk: &Tensor) -> HeadTensors {
        // [batch, columns, squares]
        let square_product =
            self.stacked_linear(Head::of_square_product(), &by_square(trunk)).transpose(1, 2);
        let hidden = self.linear(Layer::Hidden, &global_pool(trunk)).relu_();
        // [batch, columns]
        let pooled_product = self.stacked_linear(Head::of_pooled_product(), &hidden);

        let slice = |product: &Tensor, columns: Range<usize>| {
            product.narrow(1, columns.start as i64, columns.len() as i64)
        };
        Head::ALL.map(|head| {
            let square_columns = head.square_columns(self.shape.geometry);
            let pooled_columns = head.pooled_columns(self.shape.geometry);
            if square_columns.is_empty() {
                return slice(&pooled_product, pooled_columns);
            }
            let planes = slice(&square_product, square_columns).flatten(1, 2);
            if head.output() == HeadOutput::Actions {
                Tensor::cat(&[planes, slice(&pooled_product, pooled_columns)], 1)
            } else {
                planes
            }
        })
    }

    /// Applies several heads' layers in one product, whose result is fp32.
    fn stacked_linear(&self, heads: impl Iterator<Item = Head> + Clone, input: &Tensor) -> Tensor {
        let stack = |tensors: Vec<&Tensor>| match tensors[..] {
            [only] => only.shallow_clone(),
            _ => Tensor::cat(&tensors, 0),
        };
        let layers = heads.map(Layer::Head);
        let weight =
            stack(layers.clone().filter_map(|layer| self.find(layer, ParameterKind::Matrix)).collect());
        let bias = stack(layers.filter_map(|layer| self.bias(layer)).collect());
        input.linear(&weight, Some(bias)).to_kind(Kind::Float)
    }
}

/// A board, `[batch, channels, rows, cols]` with channels last, or a vector, `[batch, channels]`.
///
/// cuDNN adds a convolution's bias in a pass of its own, and libtorch is slow to sum that bias's gradient over the batch
/// and the squares at once. So on a GPU the bias is kept apart, until it can be added as part of a vector.
struct Activation {
    tensor: Tensor,
    /// Still to be added: `[channels]`.
    bias: Option<Tensor>,
}

impl From<Tensor> for Activation {
    fn from(tensor: Tensor) -> Self {
        Self { tensor, bias: None }
    }
}

impl Activation {
    /// The tensor with its bias.
    fn complete(&self) -> Tensor {
        let Some(bias) = &self.bias else { return self.tensor.shallow_clone() };
        // With a row for each sample, the gradient is summed over the squares first.
        let by_sample = bias.expand([self.tensor.size()[0], -1], false);
        &self.tensor + by_sample.unsqueeze(2).unsqueeze(3)
    }
}

struct TorchOps<'a>(&'a Network);

impl TowerOps for TorchOps<'_> {
    type Tensor = Activation;

    fn convolve(&mut self, layer: Layer, board: &Activation) -> Activation {
        let board = board.complete();
        let bias = self.0.bias(layer);
        let (own_bias, later_bias) = if board.device().is_cuda() { (None, bias) } else { (bias, None) };
        Activation {
            tensor: board.conv2d(self.0.weight(layer), own_bias, 1, 1, 1, 1),
            bias: later_bias.map(Tensor::shallow_clone),
        }
    }

    fn linear(&mut self, layer: Layer, vector: &Activation) -> Activation {
        self.0.linear(layer, &vector.complete()).into()
    }

    fn sparse_linear(&mut self, layer: Layer, vector: &Activation) -> Activation {
        vector.complete().linear(&self.0.weight(layer).tr(), self.0.bias(layer)).into()
    }

    fn embedding(&mut self, layer: Layer) -> Activation {
        let Geometry { rows, cols, .. } = self.0.shape.geometry;
        self.0.weight(layer).view([1, rows as i64, cols as i64, -1]).permute([0, 3, 1, 2]).into()
    }

    fn global_pool(&mut self, board: &Activation) -> Activation {
        global_pool(&board.complete()).into()
    }

    fn add(&mut self, mut sum: Activation, addend: &Activation) -> Activation {
        let addend = addend.complete();
        if addend.dim() == sum.tensor.dim() {
            sum.tensor += addend;
            return sum;
        }
        let vector = match sum.bias.take() {
            Some(bias) => addend + bias,
            None => addend,
        };
        sum.tensor += vector.unsqueeze(2).unsqueeze(3);
        sum
    }

    fn relu(&mut self, activation: Activation) -> Activation {
        activation.complete().relu_().into()
    }
}

/// A batch's packed bits, on the CPU: `[batch, position_words]` of int64.
pub(crate) fn words(batch: &Batch) -> Tensor {
    let words: Vec<i64> = batch.words().iter().map(|word| word.cast_signed()).collect();
    Tensor::from_slice(&words).view([-1, batch.geometry().position_words() as i64])
}

/// A word as two int32, in the order in which they lie in memory. It lets words share a tensor with 32-bit numbers.
pub fn halves(word: u64) -> [i32; 2] {
    [word as i32, (word >> 32) as i32]
}

/// Turns bits into numbers on the device, so that only the bits cross the bus.
pub struct Unpacker {
    shape: Shape,
    /// The eight bits of every byte: `[256, 8]`.
    table: Tensor,
}

impl Unpacker {
    /// An unpacker that yields tensors of `kind`.
    pub fn new(shape: Shape, kind: Kind, device: Device) -> Self {
        // Aligned rows would take libtorch's gather for long rows, which starts a whole CUDA block for each.
        const ROW_STRIDE: u16 = 9;
        let row = |byte: u16| (0..ROW_STRIDE).map(move |bit| (byte >> bit & 1) as u8);
        let bits: Vec<u8> = (0..256).flat_map(row).collect();
        let rows = Tensor::from_slice(&bits).view([256, -1]).to_kind(kind).to_device(device);
        Self { shape, table: rows.narrow(1, 0, 8) }
    }

    /// From `[batch, words]` of int64 to `[batch, words * 64]` of 0 and 1.
    pub fn bits(&self, words: &Tensor) -> Tensor {
        let bytes = words.contiguous().view_dtype(Kind::Uint8).flatten(0, 1).to_kind(Kind::Int);
        self.table.index_select(0, &bytes).view([words.size()[0], -1])
    }

    /// From the bit planes' words, `[batch, planes * plane_words]`, to `[batch, squares, planes]`.
    pub(crate) fn planes(&self, words: &Tensor) -> Tensor {
        let by_plane = self.bits(words).view([words.size()[0], self.shape.geometry.planes as i64, -1]);
        by_plane.narrow(2, 0, self.shape.geometry.squares() as i64).transpose(1, 2)
    }

    /// From encoded positions, `[batch, input_words or more]`, to a board `[batch, board_inputs, rows, cols]` with
    /// channels last, and a vector `[batch, vector_inputs]`.
    pub fn input(&self, positions: &Tensor) -> TowerInput<Tensor> {
        let geometry = self.shape.geometry;
        let batch = positions.size()[0];
        let squares = geometry.squares() as i64;
        let words = |start: usize, end: usize| positions.slice(1, start as i64, end as i64, 1);
        let real_squares = geometry.real_planes as i64 * squares;
        let reals = (geometry.reals() > 0).then(|| {
            let halves =
                words(geometry.reals_start(), geometry.input_words()).contiguous().view_dtype(Kind::Half);
            halves.to_kind(self.table.kind())
        });

        // The planes are `[batch, squares, planes]`, and the others `[batch, count]`.
        let bit_planes = (geometry.planes > 0).then(|| self.planes(&words(0, geometry.flags_start())));
        let flags = (geometry.flags > 0).then(|| {
            self.bits(&words(geometry.flags_start(), geometry.reals_start())).narrow(
                1,
                0,
                geometry.flags as i64,
            )
        });
        let real_planes = reals
            .as_ref()
            .filter(|_| geometry.real_planes > 0)
            .map(|reals| reals.narrow(1, 0, real_squares).reshape([batch, -1, squares]).transpose(1, 2));
        let scalars = reals
            .filter(|_| geometry.scalars > 0)
            .map(|reals| reals.narrow(1, real_squares, geometry.scalars as i64));

        if !self.shape.architecture.is_spatial() {
            let flat = |planes: Option<Tensor>| planes.map(|planes| planes.transpose(1, 2).flatten(1, 2));
            return TowerInput {
                board: None,
                vector: joined([flat(bit_planes), flags, flat(real_planes), scalars]),
            };
        }
        let ones = Tensor::ones([batch, squares, 1], (self.table.kind(), self.table.device()));
        let board = joined([bit_planes, real_planes, Some(ones)]).map(|board| {
            board
                .contiguous()
                .view([batch, geometry.rows as i64, geometry.cols as i64, -1])
                .permute([0, 3, 1, 2])
        });
        TowerInput { board, vector: joined([flags, scalars]) }
    }

    /// From encoded positions to their legal actions, `[batch, actions]` of bool.
    pub fn legal(&self, positions: &Tensor) -> Tensor {
        let bits = self.bits(&positions.slice(1, self.shape.geometry.input_words() as i64, None, 1));
        bits.narrow(1, 0, self.shape.geometry.actions() as i64).to_kind(Kind::Bool)
    }
}

/// Joins those that are present along their last dimension.
fn joined<const N: usize>(parts: [Option<Tensor>; N]) -> Option<Tensor> {
    let parts: Vec<Tensor> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| Tensor::cat(&parts, -1))
}
