//! Inference as it is usually written with tch: the network of training, on the default stream. It is the baseline of
//! `spar bench`. Runs use `inference` instead.

use std::collections::HashMap;

use spar_encoding::{Batch, Geometry, NetworkOutputs, bits};
use spar_model::{Backend, BackendError, Head, Model, values_of};
use tch::{Device, Kind, Tensor};

use crate::{Network, Unpacker, network::words, pinned};

/// The type that a backend computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// fp32.
    Single,
    /// fp16, for tensor cores.
    Half,
}

/// A model on a libtorch device.
pub struct TorchBackend {
    geometry: Geometry,
    device: Device,
    precision: Precision,
    network: Network,
    unpacker: Unpacker,
    /// By padded batch size.
    staging: HashMap<usize, Staging>,
    results: Vec<f32>,
}

/// Host buffers, pinned when the device is a GPU so that copies run at the speed of the bus.
struct Staging {
    /// `[padded, position_words]`
    upload: Tensor,
    /// The logits of the value, then those of the policy: `[padded, value_logits + actions]`.
    download: Tensor,
}

/// cuDNN plans and oneDNN compiles for each batch size that they meet, so batches are padded to one of four
/// sizes between each power of two and the next.
fn padded(positions: usize) -> usize {
    positions.next_multiple_of((positions.next_power_of_two() / 8).max(8).min(positions.next_power_of_two()))
}

fn catching<T>(work: impl FnOnce() -> T) -> Result<T, BackendError> {
    let _no_grad = tch::no_grad_guard();
    Ok(crate::catching(|| Ok(work()))?)
}

impl TorchBackend {
    /// Copies a model to a device.
    pub fn new(model: &Model, device: Device, precision: Precision) -> Result<Self, BackendError> {
        let kind = if precision == Precision::Half { Kind::Half } else { Kind::Float };
        let geometry = model.shape().geometry;
        catching(|| Self {
            geometry,
            device,
            precision,
            network: Network::new(
                model.shape(),
                &Tensor::from_slice(model.weights()).to_device(device),
                kind,
            ),
            unpacker: Unpacker::new(model.shape(), kind, device),
            staging: HashMap::new(),
            results: Vec::new(),
        })
    }

    /// Fills `results` with `[padded, value_logits + actions]`.
    fn run(&mut self, batch: &Batch) {
        let rows = padded(batch.len());
        let device = self.device;
        let row_width = self.geometry.value_logits() + self.geometry.actions();
        let staging = self.staging.entry(rows).or_insert_with(|| {
            let buffer = |width: usize, kind| {
                pinned(Tensor::zeros([rows as i64, width as i64], (kind, Device::Cpu)), device)
            };
            Staging {
                upload: buffer(self.geometry.position_words(), Kind::Int64),
                download: buffer(row_width, Kind::Float),
            }
        });
        // The padding keeps whatever an earlier batch left there. Its outputs are not read.
        staging.upload.narrow(0, 0, batch.len() as i64).copy_(&words(batch));

        let positions = staging.upload.to_device_(device, Kind::Int64, true, false);
        let heads = self.network.forward(&self.unpacker.input(&positions));
        // This copy waits for the device, so the upload buffer is free again when it returns.
        staging.download.copy_(&Tensor::cat(&[&heads[Head::Value], &heads[Head::Policy]], 1));
        self.results.resize(rows * row_width, 0.0);
        staging.download.copy_data(&mut self.results, rows * row_width);
    }
}

impl Backend for TorchBackend {
    fn evaluate(&mut self, batch: &Batch, outputs: &mut NetworkOutputs) -> Result<(), BackendError> {
        outputs.clear();
        if batch.is_empty() {
            return Ok(());
        }
        catching(|| self.run(batch))?;
        for (position, row) in
            batch.iter().zip(self.results.chunks(self.geometry.value_logits() + self.geometry.actions()))
        {
            let (values, logits) = row.split_at(self.geometry.value_logits());
            outputs.push_values(
                values_of(self.geometry, values),
                bits::of(position.legal).map(|action| logits[action]),
            );
        }
        Ok(())
    }

    fn name(&self) -> String {
        let bits = if self.precision == Precision::Half { 16 } else { 32 };
        format!("libtorch-{}-fp{bits}", crate::device::physical_device(self.device))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_are_padded_to_few_sizes_with_little_waste() {
        let sizes: std::collections::BTreeSet<usize> = (1..=4096).map(padded).collect();
        assert!(sizes.len() <= 36, "{sizes:?}");
        assert!((1..=4096).all(|n| padded(n) >= n && padded(n) <= n + (n / 4).max(7)));
    }
}
