//! Which backend is fastest on this CPU.

use std::fmt;

use super::{mlp::MlpBackend, winograd::WinogradBackend};
use crate::{Architecture, Backend, FloatKernel, Fp32Backend, Int8Backend, Int8Kernel, Model, checked};

/// A way to run networks on this CPU.
#[derive(Clone, Copy, Debug)]
pub enum CpuBackend {
    /// Direct convolutions on bytes.
    Int8(Int8Kernel),
    /// Floats: Winograd's convolutions in a ResNet, and matrix products in an MLP.
    Winograd(FloatKernel),
}

impl CpuBackend {
    /// Every one that this CPU can run.
    pub fn available() -> Vec<Self> {
        let floats = FloatKernel::available().into_iter().map(Self::Winograd);
        Int8Kernel::available().into_iter().map(Self::Int8).chain(floats).collect()
    }

    /// The fastest. Without VNNI a dot product of bytes takes three instructions, so Winograd's
    /// saving of multiplications wins.
    pub fn best() -> Self {
        match Int8Kernel::best() {
            kernel if kernel.instruction_set().has_vnni() => Self::Int8(kernel),
            _ => Self::Winograd(FloatKernel::best()),
        }
    }

    /// The smallest batch on which it comes close to its full speed.
    pub fn least_batch(self) -> usize {
        match self {
            Self::Int8(_) => 1,
            Self::Winograd(_) => 4,
        }
    }

    /// Prepares a model without comparing it with the reference. A network that int8 cannot run gets the best float
    /// kernel instead.
    pub fn unchecked(self, model: &Model) -> Box<dyn Backend> {
        let kernel = match self {
            Self::Int8(kernel) if Int8Backend::supports(model.shape()) => {
                return Box::new(Int8Backend::new(model, kernel));
            }
            Self::Int8(_) => FloatKernel::best(),
            Self::Winograd(kernel) => kernel,
        };
        match model.shape().architecture {
            Architecture::ResNet => Box::new(WinogradBackend::new(model, kernel)),
            Architecture::Mlp => Box::new(MlpBackend::new(model, kernel)),
        }
    }

    /// Prepares a model, falling back on plain fp32 if the two disagree.
    pub fn load(self, model: &Model) -> Box<dyn Backend> {
        checked(self.unchecked(model), Box::new(Fp32Backend::new(model)), model.shape().geometry)
    }
}

impl fmt::Display for CpuBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int8(kernel) => write!(f, "int8-{}", kernel.name()),
            Self::Winograd(kernel) => write!(f, "winograd-{}", kernel.name()),
        }
    }
}
