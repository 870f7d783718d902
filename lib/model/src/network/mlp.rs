//! The MLP: a residual tower of dense layers, without normalisation.
//!
//! ```text
//! x = relu(input * stem + bias)
//! x = relu(x + linear2(relu(linear1(x))))     for each block
//! ```
//!
//! It assumes nothing about which inputs are neighbours, so it suits games without a board. The stem has a row for
//! each input, and so costs only as much as there are inputs that are not zero.

use super::{
    input::TowerInput,
    ops::TowerOps,
    parameter::{Init, Layer, LayerSpec, Operation},
    shape::Shape,
};

/// The tower's layers, in the order of the flat vector.
pub(super) fn layers(shape: Shape) -> Vec<LayerSpec> {
    let layer = |layer, operation, rows, init| LayerSpec {
        layer,
        operation,
        dims: vec![rows, shape.channels],
        has_bias: true,
        init,
    };
    let mut layers = vec![layer(Layer::VectorStem, Operation::SparseLinear, shape.vector_inputs(), Init::He)];
    for block in 0..shape.blocks {
        layers.push(layer(Layer::DenseIn(block), Operation::Linear, shape.channels, Init::He));
        layers.push(layer(Layer::DenseOut(block), Operation::Linear, shape.channels, Init::ResidualOutput));
    }
    layers
}

/// From the inputs to the trunk, `[channels]`.
pub(super) fn forward<O: TowerOps>(ops: &mut O, shape: Shape, input: &TowerInput<O::Tensor>) -> O::Tensor {
    let vector = input.vector.as_ref().expect("every game has an input");
    let stem = ops.sparse_linear(Layer::VectorStem, vector);
    let mut trunk = ops.relu(stem);
    for block in 0..shape.blocks {
        let branch = ops.linear(Layer::DenseIn(block), &trunk);
        let branch = ops.relu(branch);
        let residual = ops.linear(Layer::DenseOut(block), &branch);
        let sum = ops.add(residual, &trunk);
        trunk = ops.relu(sum);
    }
    trunk
}
