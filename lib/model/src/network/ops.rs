//! The operations that architectures are written in.

use super::parameter::Layer;

/// What a backend provides in order to run any [`Architecture`](crate::Architecture).
///
/// The fp32 reference computes each operation, libtorch also records it for differentiation, and the ONNX writer
/// appends it to a graph.
pub trait TowerOps {
    /// For each position, either a board `[squares, channels]` or a vector `[channels]`, in the backend's own layout.
    type Tensor;

    /// A layer's 3x3 convolution of a board, with its bias.
    fn convolve(&mut self, layer: Layer, board: &Self::Tensor) -> Self::Tensor;

    /// A layer's matrix times a vector, plus its bias if it has one.
    fn linear(&mut self, layer: Layer, vector: &Self::Tensor) -> Self::Tensor;

    /// A vector times a layer's matrix, which has a row for each input, plus its bias if it has one.
    fn sparse_linear(&mut self, layer: Layer, vector: &Self::Tensor) -> Self::Tensor;

    /// A layer's embedding table, as a board that is the same for every position.
    fn embedding(&mut self, layer: Layer) -> Self::Tensor;

    /// Global average pooling: from a board to the vector of each channel's mean.
    fn global_pool(&mut self, board: &Self::Tensor) -> Self::Tensor;

    /// The sum. A vector that is added to a board is added to each square.
    fn add(&mut self, tensor: Self::Tensor, addend: &Self::Tensor) -> Self::Tensor;

    /// `max(x, 0)`
    fn relu(&mut self, tensor: Self::Tensor) -> Self::Tensor;
}
