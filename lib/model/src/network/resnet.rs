//! The ResNet: AlphaZero's residual tower without normalisation, and with global pooling in every block.
//!
//! ```text
//! x = relu(conv(board) + vector * vector_stem + position_embedding)
//! x = relu(x + conv2(relu(conv1(x) + pool * mean(x))))     for each block
//! ```
//!
//! The pooled term lets every square see the whole board. It is a simpler form of KataGo's global pooling bias (Wu,
//! 2019, "Accelerating Self-Play Learning in Go").

use super::{
    input::TowerInput,
    ops::TowerOps,
    parameter::{Init, Layer, LayerSpec, Operation},
    shape::Shape,
};

/// The tower's layers, in the order of the flat vector.
pub(super) fn layers(shape: Shape) -> Vec<LayerSpec> {
    let Shape { geometry, blocks, channels, .. } = shape;
    let convolution = |layer, inputs, init| LayerSpec {
        layer,
        operation: Operation::Convolution,
        dims: vec![channels, inputs, 3, 3],
        has_bias: true,
        init,
    };
    let addend = |layer, operation, dims| LayerSpec {
        layer,
        operation,
        dims,
        has_bias: false,
        init: Init::ZeroAddend,
    };

    let mut layers = vec![convolution(Layer::Stem, shape.board_inputs(), Init::He)];
    for block in 0..blocks {
        layers.push(convolution(Layer::BlockIn(block), channels, Init::He));
        layers.push(convolution(Layer::BlockOut(block), channels, Init::ResidualOutput));
    }
    layers.push(addend(Layer::PositionEmbedding, Operation::Embedding, vec![geometry.squares(), channels]));
    for block in 0..blocks {
        layers.push(addend(Layer::Pool(block), Operation::Linear, vec![channels, channels]));
    }
    if shape.vector_inputs() > 0 {
        let dims = vec![shape.vector_inputs(), channels];
        layers.push(addend(Layer::VectorStem, Operation::SparseLinear, dims));
    }
    layers
}

/// From the inputs to the trunk, `[squares, channels]`.
pub(super) fn forward<O: TowerOps>(ops: &mut O, shape: Shape, input: &TowerInput<O::Tensor>) -> O::Tensor {
    let embedding = ops.embedding(Layer::PositionEmbedding);
    let mut stem = ops.convolve(Layer::Stem, input.board.as_ref().expect("a ResNet has a board"));
    if let Some(vector) = &input.vector {
        let bias = ops.sparse_linear(Layer::VectorStem, vector);
        stem = ops.add(stem, &bias);
    }
    let stem = ops.add(stem, &embedding);
    let mut trunk = ops.relu(stem);
    for block in 0..shape.blocks {
        let mean = ops.global_pool(&trunk);
        let pooled_bias = ops.linear(Layer::Pool(block), &mean);
        let branch = convolve_add_relu(ops, Layer::BlockIn(block), &trunk, &pooled_bias);
        trunk = convolve_add_relu(ops, Layer::BlockOut(block), &branch, &trunk);
    }
    trunk
}

fn convolve_add_relu<O: TowerOps>(
    ops: &mut O,
    layer: Layer,
    input: &O::Tensor,
    addend: &O::Tensor,
) -> O::Tensor {
    let convolved = ops.convolve(layer, input);
    let sum = ops.add(convolved, addend);
    ops.relu(sum)
}
