//! Layers, and their tensors with all that training needs to know about each.

use std::{fmt, ops::Range};

use super::heads::{Head, Part};

/// Names a layer. Backends use it to find weights; other code reads the fields of [`Parameter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// From the board of inputs to the tower's channels.
    Stem,
    /// From the vector of inputs to the tower's channels.
    VectorStem,
    /// A learned vector for each square, added to the stem's output, so that the tower can tell squares apart.
    PositionEmbedding,
    /// The first convolution of a residual block.
    BlockIn(usize),
    /// The last convolution of a residual block, whose output is added to the block's input.
    BlockOut(usize),
    /// The first layer of a dense residual block.
    DenseIn(usize),
    /// The last layer of a dense residual block, whose output is added to the block's input.
    DenseOut(usize),
    /// From the mean of a block's input over all squares to a bias of the block's first layer.
    Pool(usize),
    /// From the tower's output, averaged over any squares, to the units that the scalar heads read.
    Hidden,
    /// A head's own linear layer.
    Head(Head),
    /// A single tensor of a user's module.
    Module {
        /// The tensor's whole name.
        name: &'static str,
        /// False for a buffer.
        is_trained: bool,
    },
}

/// These names are part of the file format.
impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stem => f.write_str("stem"),
            Self::VectorStem => f.write_str("vector_stem"),
            Self::PositionEmbedding => f.write_str("squares"),
            Self::BlockIn(block) => write!(f, "blocks.{block}.conv1"),
            Self::BlockOut(block) => write!(f, "blocks.{block}.conv2"),
            Self::DenseIn(block) => write!(f, "blocks.{block}.linear1"),
            Self::DenseOut(block) => write!(f, "blocks.{block}.linear2"),
            Self::Pool(block) => write!(f, "blocks.{block}.pool"),
            Self::Hidden => f.write_str("hidden"),
            Self::Head(head) => f.write_str(head.name()),
            Self::Module { name, .. } => f.write_str(name),
        }
    }
}

/// How a layer uses its weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A 3x3 convolution with zero padding: `[outputs, inputs, 3, 3]`.
    Convolution,
    /// A matrix that is applied to each square, which is a 1x1 convolution: `[outputs, inputs]`.
    SquareLinear,
    /// A matrix that is applied once for a position: `[outputs, inputs]`.
    Linear,
    /// The same with a row for each input, so that those that are zero can be skipped: `[inputs, outputs]`.
    SparseLinear,
    /// A table with a row for each square: `[squares, channels]`.
    Embedding,
}

impl Operation {
    /// The number of outputs of a weight with these dimensions.
    pub(crate) fn outputs(self, dims: &[usize]) -> usize {
        if self == Self::SparseLinear { dims[1] } else { dims[0] }
    }
}

/// How a layer's weight starts, relative to He initialisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Init {
    /// He initialisation itself.
    He,
    /// Scaled by `0.5 / sqrt(blocks)`: with no normalisation, the tower's variance stays bounded only if each residual
    /// branch starts small. In a block that growth adds it is zero, so that the block is the identity.
    ResidualOutput,
    /// Zero, for a term that is added to another layer's output.
    ZeroAddend,
    /// Zero, so that an untrained network gives a uniform policy and a value of 0.
    ZeroHead,
}

/// One row of an architecture's list of layers.
pub(crate) struct LayerSpec {
    pub layer: Layer,
    pub operation: Operation,
    /// The weight's dimensions.
    pub dims: Vec<usize>,
    pub has_bias: bool,
    pub init: Init,
}

/// What a tensor does in its layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// The layer's weight. As a matrix it has `dims[0]` rows.
    Matrix,
    /// Added to each output.
    Bias,
}

/// One tensor, and its place in the flat vector of all weights.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// The layer that it belongs to.
    pub layer: Layer,
    /// What that layer computes.
    pub operation: Operation,
    /// Whether it is the layer's weight, bias or gain.
    pub kind: ParameterKind,
    /// The part of the network that it is frozen with.
    pub part: Part,
    /// Its dimensions, in the order that [`Operation`] gives.
    pub dims: Vec<usize>,
    /// Where it lies in the flat vector.
    pub range: Range<usize>,
    pub(crate) init: Init,
}

impl Parameter {
    /// Its name in a file, such as `blocks.0.conv1.weight`.
    pub fn name(&self) -> String {
        if let Layer::Module { name, .. } = self.layer {
            return name.to_owned();
        }
        let suffix = match self.kind {
            ParameterKind::Matrix => "weight",
            ParameterKind::Bias => "bias",
        };
        format!("{}.{suffix}", self.layer)
    }

    /// Whether it is a bias.
    pub fn is_bias(&self) -> bool {
        self.kind == ParameterKind::Bias
    }

    /// Whether it is a tensor of a user's module that the optimizer leaves alone.
    pub fn is_buffer(&self) -> bool {
        matches!(self.layer, Layer::Module { is_trained: false, .. })
    }

    /// Whether weight decay applies to it.
    pub fn decays(&self) -> bool {
        self.kind == ParameterKind::Matrix
    }

    /// Whether it is one of the residual blocks' main matrices, which Muon updates.
    pub fn is_hidden_matrix(&self) -> bool {
        use Layer::{BlockIn, BlockOut, DenseIn, DenseOut};
        self.kind == ParameterKind::Matrix
            && matches!(self.layer, BlockIn(_) | BlockOut(_) | DenseIn(_) | DenseOut(_))
    }

    /// The head whose own layer it belongs to, if any.
    pub fn head(&self) -> Option<Head> {
        match self.layer {
            Layer::Head(head) => Some(head),
            _ => None,
        }
    }

    /// Whether the policy or the value depends on it.
    pub fn is_used_in_play(&self) -> bool {
        self.head().is_none_or(Head::is_used_in_play)
    }
}
