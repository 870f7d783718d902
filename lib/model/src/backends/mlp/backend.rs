//! Inference for the MLP.

use std::ops::Range;

use spar_encoding::{Batch, NetworkOutputs};

use super::{
    int16::{Int16Dense, Int16Kernel},
    network::{Activations, Linear, Network, POSITIONS_AT_ONCE},
};
use crate::{
    Backend, BackendError, FloatKernel, Model,
    backends::{backend::expect_geometry, float::dense::Dense},
    values_of,
};

/// Prepares a model to run in fp32.
pub(crate) fn float_backend(model: &Model, kernel: FloatKernel) -> Box<dyn Backend> {
    let network =
        Network::new(model.shape(), kernel, |inputs, outputs| Dense::zeros(kernel, inputs, outputs));
    MlpBackend::boxed(format!("mlp-fp32-{}", kernel.name()), network, model)
}

/// Prepares a model to run with its dense layers in int16.
pub(crate) fn int16_backend(model: &Model, kernel: Int16Kernel) -> Box<dyn Backend> {
    let linear = |inputs, outputs| Int16Dense::zeros(kernel, inputs, outputs);
    let network = Network::new(model.shape(), FloatKernel::best(), linear);
    MlpBackend::boxed(format!("mlp-int16-{}", kernel.name), network, model)
}

/// A model, laid out for one thread.
struct MlpBackend<L> {
    name: String,
    network: Network<L>,
    activations: Activations,
}

impl<L: Linear> MlpBackend<L> {
    fn boxed(name: String, mut network: Network<L>, model: &Model) -> Box<Self> {
        network.set(model.weights());
        Box::new(Self { name, activations: network.activations(), network })
    }

    #[inline(always)]
    fn push_outputs(&mut self, batch: &Batch, positions: Range<usize>, outputs: &mut NetworkOutputs) {
        let network = &self.network;
        network.forward(batch, positions.clone(), &mut self.activations);
        let Activations { trunks, values, scratch, .. } = &mut self.activations;
        let entries = &mut scratch.entries;
        let trunks = trunks[network.blocks.len()].chunks_exact(network.shape.channels);
        let values = values.chunks_exact(network.value.width());
        for ((index, trunk), values) in positions.zip(trunks).zip(values) {
            network.legal_logits(trunk, batch.get(index).legal, entries);
            outputs.push_values(
                values_of(network.shape.geometry, values),
                entries.iter().map(|&(_, logit)| logit),
            );
        }
    }
}

impl<L: Linear> Backend for MlpBackend<L> {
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
        self.name.clone()
    }
}
