//! Inference for the MLP.

use std::ops::Range;

use spar_encoding::{Batch, NetworkOutputs};

use super::network::{Activations, Network, POSITIONS_AT_ONCE};
use crate::{Backend, BackendError, FloatKernel, Model, backends::backend::expect_geometry};

/// A model in fp32, laid out for one thread.
pub(crate) struct MlpBackend {
    network: Network,
    activations: Activations,
}

impl MlpBackend {
    /// Prepares a model for a given kernel.
    pub fn new(model: &Model, kernel: FloatKernel) -> Self {
        let mut network = Network::new(model.shape(), kernel);
        network.set(model.weights());
        Self { activations: network.activations(), network }
    }

    #[inline(always)]
    fn push_outputs(&mut self, batch: &Batch, positions: Range<usize>, outputs: &mut NetworkOutputs) {
        let network = &self.network;
        network.forward(batch, positions.clone(), &mut self.activations);
        let Activations { trunks, values, entries, .. } = &mut self.activations;
        let trunks = trunks[network.blocks.len()].chunks_exact(network.shape.channels);
        let values = values.chunks_exact(network.value.width());
        for ((index, trunk), values) in positions.zip(trunks).zip(values) {
            network.legal_logits(trunk, batch.get(index).legal, entries);
            outputs.push_values(
                values[..network.shape.geometry.values()].iter().map(|value| value.tanh()),
                entries.iter().map(|&(_, logit)| logit),
            );
        }
    }
}

impl Backend for MlpBackend {
    fn evaluate(&mut self, batch: &Batch, outputs: &mut NetworkOutputs) -> Result<(), BackendError> {
        expect_geometry(self.network.shape.geometry, batch)?;
        outputs.clear();
        for first in (0..batch.len()).step_by(POSITIONS_AT_ONCE) {
            let positions = first..batch.len().min(first + POSITIONS_AT_ONCE);
            self.network.kernel.vectorized(
                #[inline(always)]
                || self.push_outputs(batch, positions, outputs),
            );
        }
        Ok(())
    }

    fn name(&self) -> String {
        format!("mlp-{}", self.network.kernel.name())
    }
}
