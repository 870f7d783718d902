//! The loss of `mod.rs` and its gradient on libtorch, for a GPU. Nothing here waits for the device.

use spar_model::{Head, HeadLoss, HeadOutput, PerHead, Shape};
use spar_torch::{BatchLimit, GraphedFunction, Network, Stream, TorchError, Unpacker};
use tch::{Device, Kind, Reduction, Tensor};

use crate::{
    data::staging::{Columns, PreparedBatch},
    loss::ByHead,
};

/// Each head's mean loss, unweighted. Both are `[heads]`.
struct HeadLosses {
    /// The cross-entropies, which training minimises.
    differentiated: Tensor,
    /// The same, but with squared errors for the heads that predict numbers in -1..1.
    reported: Tensor,
}

pub(crate) struct TorchLoss {
    /// [`gradient_of_rows`](Self::gradient_of_rows) for one size of batch. First, so that it is dropped before the
    /// tensors that it uses.
    graph: Option<GraphedFunction<2, Tensor>>,
    shape: Shape,
    device: Device,
    kind: Kind,
    unpacker: Unpacker,
    /// `[heads]`
    head_weights: Tensor,
    is_computed: PerHead<bool>,
    pub limit: BatchLimit,
}

impl TorchLoss {
    /// Computes the tower in `kind`.
    pub fn new(shape: Shape, head_weights: ByHead, kind: Kind, device: Device) -> Self {
        Self {
            graph: None,
            shape,
            device,
            kind,
            unpacker: Unpacker::new(shape, kind, device),
            head_weights: Tensor::from_slice(&head_weights).to(device),
            is_computed: Head::ALL.map(|head| shape.computes(head, head_weights[head] > 0.0)),
            limit: BatchLimit::default(),
        }
    }

    /// Captures the gradient of batches of this one's size as a CUDA graph.
    pub fn capture(
        &mut self,
        stream: &Stream,
        weights: &Tensor,
        batch: &PreparedBatch,
    ) -> Result<(), TorchError> {
        self.graph = None;
        let rows = stream.run(|| Ok(batch.upload(self.device)))?;
        let gradient = |[weights, rows]: [&Tensor; 2]| self.gradient_of_rows(weights, rows);
        self.graph = Some(GraphedFunction::capture(stream, [weights, &rows], gradient)?);
        Ok(())
    }

    /// Frees the graph and its memory.
    pub fn free_graph(&mut self) {
        self.graph = None;
    }

    /// The gradient at the flat `weights`, followed by the mean losses: `[weight_count + heads]`. The next call may
    /// overwrite it.
    pub fn gradient_and_losses(&self, weights: &Tensor, batch: &PreparedBatch) -> Result<Tensor, TorchError> {
        self.mean_over_micro_batches(batch, |rows| match &self.graph {
            Some(graph) if graph.accepts([weights, rows]) => Ok(graph.call([weights, rows])?.shallow_clone()),
            _ => self.gradient_of_rows(weights, rows),
        })
    }

    fn gradient_of_rows(&self, weights: &Tensor, rows: &Tensor) -> Result<Tensor, TorchError> {
        let weights = weights.detach().set_requires_grad(true);
        let losses = self.head_losses(&weights, rows);
        let total = losses.differentiated.dot(&self.head_weights);
        let gradient = spar_torch::gradient(&total, &weights)?;
        Ok(Tensor::cat(&[gradient, losses.reported.detach()], 0))
    }

    /// The mean losses alone: `[heads]`.
    pub fn losses(&self, weights: &Tensor, batch: &PreparedBatch) -> Result<Tensor, TorchError> {
        self.mean_over_micro_batches(batch, |rows| Ok(self.head_losses(weights, rows).reported))
    }

    /// The network has no batch normalisation, so splitting a batch changes nothing but rounding.
    fn mean_over_micro_batches(
        &self,
        batch: &PreparedBatch,
        mean_of: impl Fn(&Tensor) -> Result<Tensor, TorchError>,
    ) -> Result<Tensor, TorchError> {
        let rows = batch.upload(self.device);
        let size = batch.samples.positions.len();
        let micro_batch = self.limit.part_of(size);
        if micro_batch == size {
            return mean_of(&rows);
        }
        let share_of =
            |part: &Tensor| Ok::<_, TorchError>(mean_of(part)? * (part.size()[0] as f64 / size as f64));
        let parts = rows.split(micro_batch as i64, 0);
        let mut mean = share_of(&parts[0])?;
        for part in &parts[1..] {
            mean += share_of(part)?;
        }
        Ok(mean)
    }

    fn head_losses(&self, weights: &Tensor, rows: &Tensor) -> HeadLosses {
        let size = rows.size()[0];
        let columns = Columns::of(rows, self.shape.geometry);
        let network = Network::new(self.shape, weights, self.kind);
        let outputs = network.forward(&self.unpacker.input(&columns.positions));

        let legal = self.unpacker.legal(&columns.positions);
        let mut differentiated = Vec::new();
        let mut reported = Vec::new();
        for (head, mut output) in Head::ALL.into_iter().zip(outputs) {
            if !self.is_computed[head] {
                let zero = Tensor::zeros([], (Kind::Float, self.device));
                reported.push(zero.shallow_clone());
                differentiated.push(zero);
                continue;
            }
            let mut target = columns.targets[head].shallow_clone();
            if head.output() == HeadOutput::Actions {
                // Large and finite: minus infinity times a target of zero would be NaN.
                output = output.masked_fill(&legal.logical_not(), -1e9);
                target = by_action(&target, &legal);
            }
            let target = &target;
            let cross_entropy = || (output.log_softmax(1, None) * target).sum(None) / -size as f64;
            match head.loss(self.shape.geometry) {
                HeadLoss::SoftmaxCrossEntropy => {
                    let cross_entropy = cross_entropy();
                    reported.push(cross_entropy.shallow_clone());
                    differentiated.push(cross_entropy);
                }
                HeadLoss::TanhCrossEntropy => {
                    differentiated.push((output.logaddexp(&-&output) - &output * target).mean(None));
                    reported.push(output.detach().tanh().mse_loss(target, Reduction::Mean));
                }
                HeadLoss::WdlCrossEntropy => {
                    differentiated.push(cross_entropy());
                    let errors = output.detach().softmax(1, None) - target;
                    reported.push((errors.select(1, 0) - errors.select(1, 2)).square().mean(None));
                }
            }
        }
        HeadLosses {
            differentiated: Tensor::stack(&differentiated, 0),
            reported: Tensor::stack(&reported, 0),
        }
    }
}

/// Spreads a number for each legal action, `[batch, legal_actions_bound]`, over the mask `legal`, `[batch, actions]`.
fn by_action(by_rank: &Tensor, legal: &Tensor) -> Tensor {
    let ranks = (legal.cumsum(1, Kind::Int64) - 1).clamp_min(0);
    by_rank.gather(1, &ranks, false) * legal
}
