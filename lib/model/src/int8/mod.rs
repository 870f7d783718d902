//! The int8 backend: the default on a CPU.
//!
//! Weights are quantised to 8 bits for each output channel. Activations are quantised to 7 bits for each
//! position and layer, as they are computed, so a model needs no calibration and nothing is ever clipped.
//! With 7 bits `maddubs` cannot saturate, so every kernel gives the same bits. The residual stream and the
//! heads stay in fp32.

mod conv;
mod kernel;
mod tower;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use kernel::Kernel;
use spar_encoding::{Answers, Batch};

use self::tower::Tower;
use crate::{Backend, BackendError, Fp32Backend, Model, checked};

/// A model quantised for one thread.
pub struct Int8Backend {
    tower: Tower,
    kernel: Kernel,
}

impl Int8Backend {
    /// Quantises a model for a given kernel.
    pub fn new(model: &Model, kernel: Kernel) -> Self {
        Self { tower: Tower::new(model), kernel }
    }

    /// The fastest kernel of this CPU if it passes its check against fp32, and fp32 otherwise.
    pub fn load(model: &Model) -> Box<dyn Backend> {
        checked(
            Box::new(Self::new(model, Kernel::best())),
            Box::new(Fp32Backend::new(model)),
            model.shape().geometry,
        )
    }
}

impl Backend for Int8Backend {
    fn evaluate(&mut self, batch: &Batch, answers: &mut Answers) -> Result<(), BackendError> {
        if batch.geometry() != self.tower.geometry() {
            return Err(BackendError(format!(
                "the model is for {}, not {}",
                self.tower.geometry(),
                batch.geometry()
            )));
        }
        answers.clear();
        self.kernel.run(&mut self.tower, batch, answers);
        Ok(())
    }

    fn name(&self) -> String {
        format!("int8-{}", self.kernel.name())
    }
}
