//! The int8 backend: the default on a CPU with VNNI.
//!
//! Weights are quantised symmetrically, after Winograd's transform, with a scale for each output channel. Activations
//! are never negative after ReLU, and are quantised dynamically, with a scale for each position and layer. So a model
//! needs no calibration, and nothing is ever clipped:
//!
//! ```text
//! w = scale * q_w      scale = max|w| / 90      q_w = round(w / scale)  in -90..=90
//! x = step * q_x       step = max(x) / 90       q_x = round(x / step)   in 0..=90
//! conv(w, x) = scale * step * sum(q_w * q_x)
//! ```
//!
//! In these ranges no instruction can saturate, so every kernel gives the same bits. The residual stream and the heads
//! stay in fp32.

mod block;
mod conv;
mod kernel;
mod tower;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "x86_64")]
pub(super) use kernel::InstructionSet;
pub use kernel::Int8Kernel;
use spar_encoding::{Batch, NetworkOutputs};

use self::tower::Tower;
use super::backend::expect_geometry;
use crate::{Architecture, Backend, BackendError, Model, Shape};

/// A model quantised for one thread.
pub struct Int8Backend {
    tower: Tower,
    kernel: Int8Kernel,
}

impl Int8Backend {
    /// Whether it can run a network: a ResNet whose board has bit planes, and no real ones, which may be negative.
    pub fn supports(shape: Shape) -> bool {
        shape.architecture == Architecture::ResNet
            && shape.geometry.planes > 0
            && shape.geometry.real_planes == 0
    }

    /// Quantises a model for a given kernel.
    ///
    /// # Panics
    /// Unless it [`supports`](Self::supports) the model's shape.
    pub fn new(model: &Model, kernel: Int8Kernel) -> Self {
        Self { tower: Tower::new(model), kernel }
    }
}

impl Backend for Int8Backend {
    fn evaluate(&mut self, batch: &Batch, outputs: &mut NetworkOutputs) -> Result<(), BackendError> {
        expect_geometry(self.tower.geometry(), batch)?;
        outputs.clear();
        self.kernel.run(&mut self.tower, batch, outputs);
        Ok(())
    }

    fn name(&self) -> String {
        format!("int8-{}", self.kernel.name())
    }
}
