//! The forward pass, as a function of one flat tensor of weights.

use spar_encoding::{Batch, Geometry};
use spar_model::Shape;
use tch::{Device, Kind, Tensor};

/// A network's layers, cut from a flat tensor. Gradients flow back to that tensor, in its order.
pub struct Network {
    shape: Shape,
    /// Weight and bias, in the order of [`Shape::parameters`].
    layers: Vec<(Tensor, Tensor)>,
}

/// What the heads say, in fp32 and from the side of the player to move.
pub struct Outputs {
    /// Unmasked logits: `[batch, actions]`.
    pub policy: Tensor,
    /// In -1..1: `[batch]`.
    pub value: Tensor,
    /// Each square's final owner in -1..1: `[batch, squares]`.
    pub ownership: Tensor,
}

/// tch has no memory-format argument, so lay the tensor out as NHWC and view it as NCHW.
fn channels_last(tensor: &Tensor) -> Tensor {
    tensor.permute([0, 2, 3, 1]).contiguous().permute([0, 3, 1, 2])
}

impl Network {
    /// Cuts up `weights`, which is `[shape.weight_count()]`, to compute in `kind`.
    pub fn new(shape: Shape, weights: &Tensor, kind: Kind) -> Self {
        let parameters = shape.parameters();
        let sizes: Vec<i64> = parameters.iter().map(|parameter| parameter.range.len() as i64).collect();
        let pieces = weights.to_kind(kind).split_with_sizes(&sizes, 0);
        let mut tensors = pieces.iter().zip(&parameters).map(|(piece, parameter)| {
            let tensor =
                piece.view(parameter.dims.iter().map(|&dim| dim as i64).collect::<Vec<_>>().as_slice());
            if tensor.dim() == 4 { channels_last(&tensor) } else { tensor }
        });
        Self { shape, layers: std::iter::from_fn(|| tensors.next().zip(tensors.next())).collect() }
    }

    /// Runs the output of [`Unpacker::input`].
    pub fn forward(&self, input: &Tensor) -> Outputs {
        let conv = |x: &Tensor, (weight, bias): &(Tensor, Tensor)| x.conv2d(weight, Some(bias), 1, 1, 1, 1);
        let linear = |x: &Tensor, (weight, bias): &(Tensor, Tensor)| x.linear(weight, Some(bias));
        let [stem, tower @ .., policy, ownership, hidden, value] = self.layers.as_slice() else {
            unreachable!("every shape has a stem and four head layers")
        };
        let trunk = tower.chunks(2).fold(conv(input, stem).relu_(), |trunk, block| {
            let mut branch = conv(&conv(&trunk, &block[0]).relu_(), &block[1]);
            branch += trunk;
            branch.relu_()
        });
        // [batch, squares, channels], with no copy.
        let trunk = trunk.permute([0, 2, 3, 1]).flatten(1, 2);
        // One product serves both heads that work square by square: [batch, action_planes + 1, squares].
        let both = (Tensor::cat(&[&policy.0, &ownership.0], 0), Tensor::cat(&[&policy.1, &ownership.1], 0));
        let by_square = linear(&trunk, &both).to_kind(Kind::Float).transpose(1, 2);
        // [batch, 1 + extra_actions]
        let pooled =
            linear(&linear(&trunk.mean_dim(1, false, None), hidden).relu_(), value).to_kind(Kind::Float);
        let planes = self.shape.geometry.action_planes as i64;
        Outputs {
            policy: Tensor::cat(
                &[by_square.narrow(1, 0, planes).flatten(1, 2), pooled.slice(1, 1, None, 1)],
                1,
            ),
            value: pooled.select(1, 0).tanh(),
            ownership: by_square.select(1, planes).tanh(),
        }
    }
}

/// A batch as it is, on the CPU: `[batch, position_words]` of int64.
pub fn words(batch: &Batch) -> Tensor {
    let words: Vec<i64> = batch.words().iter().map(|word| word.cast_signed()).collect();
    Tensor::from_slice(&words).view([-1, batch.geometry().position_words() as i64])
}

/// Turns bits into numbers on the device, so that only the bits cross the bus.
pub struct Unpacker {
    geometry: Geometry,
    /// The eight bits of every byte: `[256, 8]`.
    table: Tensor,
}

impl Unpacker {
    /// An unpacker that yields tensors of `kind`.
    pub fn new(geometry: Geometry, kind: Kind, device: Device) -> Self {
        let bits: Vec<u8> = (0..=u8::MAX).flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1)).collect();
        Self { geometry, table: Tensor::from_slice(&bits).view([256, 8]).to_kind(kind).to_device(device) }
    }

    /// From `[batch, words]` of int64 to `[batch, words * 64]` of 0 and 1.
    pub fn bits(&self, words: &Tensor) -> Tensor {
        let bytes = words.contiguous().view_dtype(Kind::Uint8).flatten(0, 1).to_kind(Kind::Int);
        self.table.index_select(0, &bytes).view([words.size()[0], -1])
    }

    /// From encoded positions, `[batch, position_words]`, to `[batch, planes + 1, rows, cols]`, channels last.
    pub fn input(&self, positions: &Tensor) -> Tensor {
        let Geometry { rows, cols, planes, .. } = self.geometry;
        let batch = positions.size()[0];
        let bits = self.bits(&positions.narrow(1, 0, self.geometry.input_words() as i64));
        let planes = bits.view([batch, planes as i64, -1]).narrow(2, 0, (rows * cols) as i64).transpose(1, 2);
        let with_ones = Tensor::cat(&[&planes, &planes.narrow(2, 0, 1).ones_like()], 2);
        with_ones.contiguous().view([batch, rows as i64, cols as i64, -1]).permute([0, 3, 1, 2])
    }

    /// From encoded positions to their legal actions, `[batch, actions]` of bool.
    pub fn legal(&self, positions: &Tensor) -> Tensor {
        let bits = self.bits(&positions.slice(1, self.geometry.input_words() as i64, None, 1));
        bits.narrow(1, 0, self.geometry.actions() as i64).to_kind(Kind::Bool)
    }
}
