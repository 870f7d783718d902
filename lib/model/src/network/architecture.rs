//! The families of tower. Each is written once, in a file of its own: a list of layers, and a forward pass over
//! [`TowerOps`]. The fp32 reference, libtorch and the ONNX writer all run that one forward pass.

use super::{ops::TowerOps, parameter::LayerSpec, resnet, shape::Shape};

/// A family of tower. A model's header names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Architecture {
    /// A residual tower of 3x3 convolutions with global pooling. A header that names no architecture means this one.
    #[default]
    ResNet,
}

impl Architecture {
    /// Every architecture that this build knows.
    pub const ALL: &[Self] = &[Self::ResNet];

    /// Its name in a model's header.
    pub fn name(self) -> &'static str {
        match self {
            Self::ResNet => "resnet",
        }
    }

    /// The inverse of [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|architecture| architecture.name() == name)
    }

    /// Whether the int8 and Winograd kernels can run it. If not, a CPU plays on the fp32 reference.
    ///
    /// [`Backprop`](crate::Backprop) and the fused GPU pass are also written for the ResNet alone. They panic on any
    /// other architecture, which must bring its own or have their callers choose plain libtorch.
    pub fn has_fast_path(self) -> bool {
        match self {
            Self::ResNet => true,
        }
    }

    /// Runs the tower, from the input `[squares, planes + 1]` to the trunk `[squares, channels]` that the heads read.
    pub fn forward<O: TowerOps>(self, ops: &mut O, shape: Shape, input: &O::Tensor) -> O::Tensor {
        match self {
            Self::ResNet => resnet::forward(ops, shape, input),
        }
    }

    /// The tower's layers, in the order of the flat vector.
    pub(super) fn layers(self, shape: Shape) -> Vec<LayerSpec> {
        match self {
            Self::ResNet => resnet::layers(shape),
        }
    }
}

impl Shape {
    /// The family of its tower. All code asks here, so a second family needs only a field behind this method.
    pub fn architecture(&self) -> Architecture {
        Architecture::ResNet
    }
}
