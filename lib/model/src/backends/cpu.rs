//! Which backend is fastest on this CPU.

use std::fmt;

use super::{
    mlp::{self, Int16Kernel},
    winograd::WinogradBackend,
};
use crate::{Architecture, Backend, FloatKernel, Fp32Backend, Int8Backend, Int8Kernel, Model, checked};

/// A way to run networks on this CPU.
#[derive(Clone, Copy, Debug)]
pub enum CpuBackend {
    /// Integers: direct convolutions on bytes in a ResNet, and 16-bit matrix products in an MLP.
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

    /// Prepares a model without comparing it with the reference. Where integers cannot run it, it gets the best float
    /// kernel instead.
    ///
    /// # Panics
    /// For a user's module.
    pub fn unchecked(self, model: &Model) -> Box<dyn Backend> {
        let shape = model.shape();
        match (self, shape.architecture) {
            (_, Architecture::Module) => unreachable!("only Python runs a module"),
            (Self::Int8(kernel), _) if Int8Backend::supports(shape) => {
                Box::new(Int8Backend::new(model, kernel))
            }
            (Self::Int8(_), Architecture::ResNet) => {
                Box::new(WinogradBackend::new(model, FloatKernel::best()))
            }
            (Self::Int8(kernel), Architecture::Mlp) => match Int16Kernel::beside(kernel) {
                Some(kernel) => mlp::int16_backend(model, kernel),
                None => mlp::float_backend(model, FloatKernel::best()),
            },
            (Self::Winograd(kernel), Architecture::ResNet) => Box::new(WinogradBackend::new(model, kernel)),
            (Self::Winograd(kernel), Architecture::Mlp) => mlp::float_backend(model, kernel),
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
