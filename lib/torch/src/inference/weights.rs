//! The weights that play needs, in one flat tensor that is laid out for tensor cores.
//!
//! The heads that only training uses are left out. Convolutions are channels last, and sizes are padded with zeros.

use spar_model::{Layer, Model, Operation, Parameter, Shape};
use tch::{Kind, Tensor, kind::FLOAT_CPU};

/// Tensor cores need channel counts that are multiples of this.
const CHANNEL_MULTIPLE: usize = 8;
/// Each tensor starts at a multiple of this many numbers, which satisfies cuDNN and cuBLASLt.
const ALIGNMENT: usize = 128;

pub(super) fn padded_channels(channels: usize) -> usize {
    channels.next_multiple_of(CHANNEL_MULTIPLE)
}

/// Where one parameter lies in the flat tensor.
struct Placement {
    parameter: Parameter,
    padded_dims: Vec<i64>,
    start: i64,
}

impl Placement {
    fn len(&self) -> i64 {
        self.padded_dims.iter().product()
    }

    /// The padded parameter, with its dimensions in their usual order.
    fn view_of(&self, flat: &Tensor) -> Tensor {
        let own = flat.narrow(0, self.start, self.len());
        match self.padded_dims[..] {
            [outputs, inputs, rows, cols] => own.view([outputs, rows, cols, inputs]).permute([0, 3, 1, 2]),
            _ => own.view(self.padded_dims.as_slice()),
        }
    }
}

fn placements(shape: Shape) -> Vec<Placement> {
    let mut end = 0;
    let place = |parameter: Parameter| {
        let mut dims = parameter.dims.clone();
        // Only channels are padded: not an embedding's rows, which are squares, nor a convolution's 3x3 kernel.
        let first_channels = usize::from(parameter.operation == Operation::Embedding);
        for dim in dims.iter_mut().take(2).skip(first_channels) {
            *dim = padded_channels(*dim);
        }
        let start = end as i64;
        end += dims.iter().product::<usize>().next_multiple_of(ALIGNMENT);
        Placement { parameter, padded_dims: dims.into_iter().map(|dim| dim as i64).collect(), start }
    };
    shape.parameters().into_iter().filter(Parameter::is_used_in_play).map(place).collect()
}

/// The length of the flat tensor.
pub(super) fn packed_len(shape: Shape) -> i64 {
    placements(shape).last().map_or(0, |last| last.start + last.len())
}

/// A model as a flat CPU tensor. A ResNet's stem's bias is folded into the position embedding, which saves an addition.
pub(super) fn pack(model: &Model, kind: Kind) -> Tensor {
    let flat = Tensor::zeros([packed_len(model.shape())], FLOAT_CPU);
    for placement in placements(model.shape()) {
        let dims: Vec<i64> = placement.parameter.dims.iter().map(|&dim| dim as i64).collect();
        let source = Tensor::from_slice(&model.weights()[placement.parameter.range.clone()]);
        let mut unpadded = placement.view_of(&flat);
        for (axis, &dim) in (0..).zip(&dims) {
            unpadded = unpadded.narrow(axis, 0, dim);
        }
        unpadded.copy_(&source.view(dims.as_slice()));
    }
    if model.shape().architecture.is_spatial() {
        let layers = Layers::of(model.shape(), &flat);
        let mut embedding = layers.weight(Layer::PositionEmbedding).shallow_clone();
        embedding += layers.bias(Layer::Stem);
    }
    flat.to_kind(kind)
}

/// Views of a flat tensor, which follow whatever is copied into it.
pub(super) struct Layers(Vec<(Parameter, Tensor)>);

impl Layers {
    pub fn of(shape: Shape, flat: &Tensor) -> Self {
        let with_view = |placement: Placement| {
            let view = placement.view_of(flat);
            (placement.parameter, view)
        };
        Self(placements(shape).into_iter().map(with_view).collect())
    }

    pub fn weight(&self, layer: Layer) -> &Tensor {
        self.find(layer, false)
    }

    pub fn bias(&self, layer: Layer) -> &Tensor {
        self.find(layer, true)
    }

    fn find(&self, layer: Layer, is_bias: bool) -> &Tensor {
        let found =
            self.0.iter().find(|(parameter, _)| parameter.layer == layer && parameter.is_bias() == is_bias);
        &found.expect("it belongs to the shape").1
    }
}
