//! The families of tower. Each is written once, in a file of its own: a list of layers, and a forward pass over
//! [`TowerOps`]. The fp32 reference, libtorch and the ONNX writer all run that one forward pass.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{input::TowerInput, mlp, ops::TowerOps, parameter::LayerSpec, resnet, shape::Shape};

/// A family of tower. A model's header names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    /// A residual tower of 3x3 convolutions with global pooling. A header that names no architecture means this one.
    #[default]
    ResNet,
    /// A residual tower of dense layers, which reads all inputs as one vector.
    Mlp,
    /// A user's `torch.nn.Module`, with its own heads. Nothing in this crate can run or initialise it.
    Module,
}

impl Architecture {
    /// Every architecture that this build knows.
    pub const ALL: &[Self] = &[Self::ResNet, Self::Mlp, Self::Module];

    /// Its name in a model's header and in a config.
    pub fn name(self) -> &'static str {
        match self {
            Self::ResNet => "resnet",
            Self::Mlp => "mlp",
            Self::Module => "module",
        }
    }

    /// The inverse of [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|architecture| architecture.name() == name)
    }

    /// Whether its trunk is a board, `[squares, channels]`, and not a vector, `[channels]`. If so, it can only play
    /// games that have a board.
    pub const fn is_spatial(self) -> bool {
        matches!(self, Self::ResNet)
    }

    /// The most channels that spar supports.
    pub const fn max_channels(self) -> usize {
        match self {
            Self::ResNet => 512,
            Self::Mlp | Self::Module => 2048,
        }
    }

    /// Runs the tower, from the inputs to the trunk that the heads read.
    pub fn forward<O: TowerOps>(self, ops: &mut O, shape: Shape, input: &TowerInput<O::Tensor>) -> O::Tensor {
        match self {
            Self::ResNet => resnet::forward(ops, shape, input),
            Self::Mlp => mlp::forward(ops, shape, input),
            Self::Module => unreachable!("only Python runs a module"),
        }
    }

    /// The tower's layers, in the order of the flat vector.
    pub(super) fn layers(self, shape: Shape) -> Vec<LayerSpec> {
        match self {
            Self::ResNet => resnet::layers(shape),
            Self::Mlp => mlp::layers(shape),
            Self::Module => unreachable!("a module lists its own tensors"),
        }
    }

    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
