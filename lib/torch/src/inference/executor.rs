//! Runs batches for the models of one shape: one upload, one forward pass, one download and one wait for each.

use std::collections::HashMap;

use spar_device::{FastPath, FastPaths};
use spar_encoding::{Batch, Encoded, NetworkOutputs, bits};
use spar_model::{FileHash, Shape, values_of};
use tch::{Device, Kind, Tensor};

use super::{forward::Forward, output_layout::OutputLayout, weights::padded_channels};
use crate::{
    Priority, Stream, TorchError,
    cuda::{Graph, GraphPool, autotuning, copy_async, exclusively, pinned},
    max_graph_batch,
};

/// The transfer buffers hold this many results for each position on average. A batch with more is split.
const RESULTS_PER_POSITION: usize = 384;
/// Indices are 32 bits, here and in cuDNN.
const MAX_TENSOR_LEN: usize = 1 << 30;

/// cuDNN makes a plan for each batch size, and each needs a graph of its own. So there are few, and they lie closer
/// together where padding would cost more.
fn padded(positions: usize) -> usize {
    let octave = positions.next_power_of_two();
    let step = match octave {
        ..=256 => octave.max(16),
        257..=1024 => octave / 4,
        _ => octave / 8,
    };
    positions.next_multiple_of(step)
}

/// The largest batch that is sure to get a graph, once it has been padded.
pub(super) fn largest_graph_batch(shape: Shape) -> usize {
    1 << max_graph_batch(shape).ilog2()
}

/// At least as many numbers as any one tensor of the forward pass has for a position.
fn longest_tensor(shape: Shape) -> usize {
    let geometry = shape.geometry;
    let widest_row = shape.channels.max(geometry.action_planes).max(shape.board_inputs());
    let output = OutputLayout::new(shape, 1).len;
    (shape.trunk_rows() * padded_channels(widest_row)).max(padded_channels(shape.vector_inputs())).max(output)
}

pub(super) fn kind_of(paths: FastPaths) -> Kind {
    if paths.contains(FastPath::Fp16) { Kind::Half } else { Kind::Float }
}

/// A model's packed weights, on a device.
pub(super) struct DeviceWeights {
    pub hash: FileHash,
    pub packed: Tensor,
}

/// Why a batch was not answered.
pub(super) enum Failure {
    /// The device is as it was, and the batch would run without graphs.
    Capture(TorchError),
    Other(TorchError),
}

impl From<TorchError> for Failure {
    fn from(error: TorchError) -> Self {
        Self::Other(error)
    }
}

impl From<Failure> for TorchError {
    fn from(failure: Failure) -> Self {
        let (Failure::Capture(error) | Failure::Other(error)) = failure;
        error
    }
}

/// The buffers that cross the bus.
struct Transfers {
    /// In int32: the inputs of a padded batch, and then where in the output its values and legal logits lie.
    host_upload: Tensor,
    device_upload: Tensor,
    /// Those values and logits.
    host_download: Tensor,
}

pub(super) struct Executor {
    shape: Shape,
    max_batch: usize,
    max_results: usize,
    is_autotuned: bool,
    /// Each batch size that has been warmed up, with its graph if it has one. First, so that the graphs are dropped
    /// before the buffers that they use.
    prepared: HashMap<usize, Option<Graph>>,
    /// None without graphs.
    pool: Option<GraphPool>,
    forward: Forward,
    transfers: Transfers,
    /// The model in the slot.
    loaded: Option<FileHash>,
    /// Last, so that its next owner finds it unused.
    stream: Stream,
}

impl Executor {
    pub fn new(shape: Shape, max_batch: usize, paths: FastPaths, device: Device) -> Result<Self, TorchError> {
        let geometry = shape.geometry;
        let max_batch = max_batch.min(MAX_TENSOR_LEN / longest_tensor(shape));
        let most_of_one = geometry.value_logits() + geometry.actions();
        let max_results = most_of_one.max(max_batch * most_of_one.min(RESULTS_PER_POSITION));
        let upload_len = (max_batch * 2 * geometry.input_words() + max_results) as i64;

        let stream = Stream::for_paths(paths, device, Priority::Normal)?;
        let pool = paths.contains(FastPath::Graphs).then(GraphPool::new).transpose()?;
        let kind = kind_of(paths);
        let (forward, transfers) = stream.run(|| {
            let forward = Forward::new(shape, max_batch, kind, paths.contains(FastPath::Fusion), device);
            let transfers = Transfers {
                host_upload: pinned(Tensor::zeros([upload_len], (Kind::Int, Device::Cpu)), device),
                device_upload: Tensor::zeros([upload_len], (Kind::Int, device)),
                host_download: pinned(Tensor::zeros([max_results as i64], (kind, Device::Cpu)), device),
            };
            Ok((forward, transfers))
        })?;
        Ok(Self {
            shape,
            max_batch,
            max_results,
            is_autotuned: paths.contains(FastPath::Autotune),
            prepared: HashMap::new(),
            pool,
            forward,
            transfers,
            loaded: None,
            stream,
        })
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Replaces the contents of `outputs`. A batch that is too large for the buffers runs in parts.
    pub fn evaluate(
        &mut self,
        weights: &DeviceWeights,
        batch: &Batch,
        outputs: &mut NetworkOutputs,
    ) -> Result<(), Failure> {
        outputs.clear();
        let positions: Vec<Encoded<'_>> = batch.iter().collect();
        let mut rest = positions.as_slice();
        while !rest.is_empty() {
            let (part, later) = rest.split_at(self.how_many_fit(rest));
            self.evaluate_part(weights, part, outputs)?;
            rest = later;
        }
        Ok(())
    }

    fn how_many_fit(&self, positions: &[Encoded<'_>]) -> usize {
        let mut results = 0;
        let fits = |position: &&Encoded<'_>| {
            results += self.shape.geometry.value_logits() + bits::count(position.legal);
            results <= self.max_results
        };
        positions.iter().take(self.max_batch).take_while(fits).count()
    }

    fn evaluate_part(
        &mut self,
        weights: &DeviceWeights,
        positions: &[Encoded<'_>],
        outputs: &mut NetworkOutputs,
    ) -> Result<(), Failure> {
        let batch_size = padded(positions.len()).min(self.max_batch);
        if !self.prepared.contains_key(&batch_size) {
            let graph = exclusively(|| self.prepare(batch_size))?;
            self.prepared.insert(batch_size, graph);
        }
        let upload = self.encode(positions, batch_size);
        let is_loaded = self.loaded.take() == Some(weights.hash);
        let results = self.stream.run(|| {
            if !is_loaded {
                self.forward.weights.shallow_clone().copy_(&weights.packed);
            }
            self.run(&upload, batch_size)
        })?;
        self.loaded = Some(weights.hash);

        let mut rest = results.as_slice();
        for position in positions {
            let (values, later) = rest.split_at(self.shape.geometry.value_logits());
            let (logits, later) = later.split_at(bits::count(position.legal));
            // tanh would hide an overflow, which the caller looks for.
            let is_finite = values.iter().all(|logit| logit.is_finite());
            let values =
                values_of(self.shape.geometry, values).map(|value| if is_finite { value } else { f32::NAN });
            outputs.push_values(values, logits.iter().copied());
            rest = later;
        }
        Ok(())
    }

    /// The length of a batch's inputs, in int32.
    fn inputs_len(&self, batch_size: usize) -> usize {
        batch_size * 2 * self.shape.geometry.input_words()
    }

    fn encode(&self, positions: &[Encoded<'_>], batch_size: usize) -> Vec<i32> {
        let mut upload = Vec::with_capacity(2 * self.inputs_len(batch_size));
        for position in positions {
            upload.extend(position.planes.iter().flat_map(|&word| crate::halves(word)));
        }
        upload.resize(self.inputs_len(batch_size), 0);
        let layout = &self.forward.output_layout;
        for (index, position) in positions.iter().enumerate() {
            upload.extend((layout.value_index(index) as i32..).take(self.shape.geometry.value_logits()));
            bits::of(position.legal).for_each(|action| upload.push(layout.logit_index(index, action) as i32));
        }
        upload
    }

    /// Gives each position's values and legal logits in turn.
    fn run(&self, upload: &[i32], batch_size: usize) -> Result<Vec<f32>, TorchError> {
        let upload_len = upload.len() as i64;
        let mut staged = self.transfers.host_upload.narrow(0, 0, upload_len);
        staged.copy_(&Tensor::from_slice(upload));
        copy_async(&self.transfers.device_upload.narrow(0, 0, upload_len), &staged)?;
        match &self.prepared[&batch_size] {
            Some(graph) => graph.replay()?,
            None => self.launch(batch_size)?,
        }
        // The number of legal actions differs from batch to batch, so this is outside the graph.
        let inputs_len = self.inputs_len(batch_size) as i64;
        let result_count = upload_len - inputs_len;
        let indices = self.transfers.device_upload.narrow(0, inputs_len, result_count);
        let mut results = self.transfers.host_download.narrow(0, 0, result_count);
        // This copy waits for the stream, so every buffer is free again when it returns.
        results.copy_(&self.forward.output.index_select(0, &indices));
        Ok(Vec::try_from(results.to_kind(Kind::Float))?)
    }

    fn launch(&self, batch_size: usize) -> Result<(), TorchError> {
        let _no_grad = tch::no_grad_guard();
        let inputs = self.transfers.device_upload.narrow(0, 0, self.inputs_len(batch_size) as i64);
        self.forward.launch(&inputs.f_view_dtype(Kind::Int64)?.view([batch_size as i64, -1]));
        Ok(())
    }

    /// Warms a batch size up, and captures its graph if it is to have one.
    fn prepare(&mut self, batch_size: usize) -> Result<Option<Graph>, Failure> {
        // cuDNN and cuBLAS choose their algorithms and make their workspaces on first use, which a capture forbids.
        let warm_up = || self.stream.run(|| self.launch(batch_size));
        // Tuning stops all work on the device for ten times as long as the rest of this, so only full batches get it.
        if self.is_autotuned && batch_size == self.max_batch {
            autotuning(warm_up)?;
        } else {
            warm_up()?;
        }
        let Some(pool) = self.pool.as_ref().filter(|_| batch_size <= max_graph_batch(self.shape)) else {
            return Ok(None);
        };
        match Graph::capture(&self.stream, pool, || self.launch(batch_size)) {
            Ok((graph, ())) => Ok(Some(graph)),
            // A capture cannot use cached memory, so this size may well fit without a graph.
            Err(error) if error.is_out_of_memory() => {
                // libtorch refuses a pool whose only graph has been destroyed.
                self.pool = Some(GraphPool::new()?);
                Ok(None)
            }
            Err(error) => Err(Failure::Capture(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_are_padded_to_few_sizes_with_little_waste() {
        let sizes: std::collections::BTreeSet<usize> = (1..=4096).map(padded).collect();
        assert!(sizes.len() <= 17, "{sizes:?}");
        assert!((1..=4096).all(|n| padded(n) >= n && padded(n) <= (2 * n).max(16)));
        assert!((1025..=4096).all(|n| padded(n) <= n + n / 4));
    }
}
