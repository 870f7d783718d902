//! The loss's gradient over a batch, as a tensor. It comes from libtorch's autograd, except on ranks that train on a CPU
//! in the precision "auto", which use spar's own kernels.

use std::num::NonZero;

use spar_config::{Training, TrainingPrecision};
use spar_device::{FastPath, FastPaths};
use spar_model::Shape;
use spar_torch::{Stream, TorchError};
use spar_worker::ThreadTime;
use tch::{Device, Kind, Tensor};

use crate::{
    cpu::gradient::CpuGradient,
    data::staging::PreparedBatch,
    loss::{self, libtorch::TorchLoss},
    step::interruption::Interruption,
};

enum Method {
    Own(Box<CpuGradient>),
    Torch(Box<TorchLoss>),
}

pub(super) struct Gradients {
    method: Method,
    threads: NonZero<usize>,
    /// Only spar's own kernels heed it.
    pub interruption: Interruption,
}

impl Gradients {
    pub fn new(shape: Shape, training: &Training, paths: FastPaths, device: Device) -> Self {
        let head_weights = loss::head_weights(training);
        let on_libtorch = |kind| Method::Torch(Box::new(TorchLoss::new(shape, head_weights, kind, device)));
        let method = match training.precision {
            TrainingPrecision::Auto if device == Device::Cpu => {
                Method::Own(Box::new(CpuGradient::fastest(shape, training)))
            }
            TrainingPrecision::Auto if paths.contains(FastPath::Bf16) => on_libtorch(Kind::BFloat16),
            TrainingPrecision::Auto | TrainingPrecision::Fp32 => on_libtorch(Kind::Float),
            TrainingPrecision::Bf16 => on_libtorch(Kind::BFloat16),
        };
        Self { method, threads: NonZero::<usize>::MIN, interruption: Interruption::default() }
    }

    /// Applies those of `paths` that depend on the size of a batch: it tunes cuDNN, and captures a CUDA graph.
    /// It fails only if the capture does.
    pub fn prepare(
        &mut self,
        paths: FastPaths,
        stream: &Stream,
        weights: &Tensor,
        batch: &PreparedBatch,
    ) -> Result<(), TorchError> {
        let Method::Torch(loss) = &mut self.method else { return Ok(()) };
        if paths.contains(FastPath::Autotune) {
            // The step itself meets any error again, and can recover from it.
            let _ = spar_torch::autotuning(|| stream.run(|| loss.gradient_and_losses(weights, batch)));
        }
        if paths.contains(FastPath::Graphs) {
            loss.capture(stream, weights, batch)?;
        }
        Ok(())
    }

    pub fn free_graph(&mut self) {
        if let Method::Torch(loss) = &mut self.method {
            loss.free_graph();
        }
    }

    /// How many of a batch's samples go through the network at once.
    pub fn micro_batch(&self, batch_size: usize) -> usize {
        match &self.method {
            Method::Own(_) => batch_size,
            Method::Torch(loss) => loss.limit.part_of(batch_size),
        }
    }

    /// Halves the micro-batches of a batch of this size, to save memory. Returns false if it cannot.
    pub fn halve_micro_batch(&mut self, batch_size: usize) -> bool {
        match &mut self.method {
            Method::Own(_) => false,
            Method::Torch(loss) => loss.limit.halve(batch_size),
        }
    }

    pub fn threads(&self) -> usize {
        self.threads.get()
    }

    /// How many of the threads on offer it can keep busy.
    pub fn usable_threads(&self, batch_size: usize, offered: usize) -> usize {
        match &self.method {
            Method::Own(own) => own.usable_threads(batch_size, offered),
            Method::Torch(_) => offered,
        }
    }

    pub fn set_threads(&mut self, threads: usize) {
        self.threads = NonZero::new(threads).unwrap_or(NonZero::<usize>::MIN);
        // Beside spar's own kernels libtorch only updates the weights, and its idle threads would spin.
        if let Method::Torch(_) = self.method {
            spar_torch::set_threads(self.threads.get());
        }
    }

    /// The time that the other CPU threads have taken since the last call, while the calling thread took `own`.
    pub fn take_helper_time(&mut self, own: ThreadTime) -> ThreadTime {
        match &mut self.method {
            Method::Own(gradient) => gradient.take_helper_time(),
            // libtorch's threads cannot be timed. They divide each operation evenly with the caller, and spin in between.
            Method::Torch(_) => own * (self.threads.get() as u32 - 1),
        }
    }

    /// The gradient at the flat `weights`, followed by the mean losses by head. It stays on the device, where the
    /// next call may overwrite it.
    pub fn at(&mut self, weights: &Tensor, batch: &PreparedBatch) -> Result<Tensor, TorchError> {
        match &mut self.method {
            Method::Torch(loss) => loss.gradient_and_losses(weights, batch),
            Method::Own(own) => {
                let weights = floats(weights)?;
                let (gradient, losses) =
                    own.gradient_and_losses(&weights, &batch.samples, self.threads, &self.interruption);
                Ok(Tensor::cat(&[Tensor::from_slice(gradient), Tensor::from_slice(&losses)], 0))
            }
        }
    }

    /// The mean losses alone.
    pub fn losses(&mut self, weights: &Tensor, batch: &PreparedBatch) -> Result<Tensor, TorchError> {
        match &mut self.method {
            Method::Torch(loss) => loss.losses(weights, batch),
            Method::Own(own) => {
                let losses = own.losses(&floats(weights)?, &batch.samples, self.threads, &self.interruption);
                Ok(Tensor::from_slice(&losses))
            }
        }
    }
}

fn floats(tensor: &Tensor) -> Result<Vec<f32>, TorchError> {
    Ok(tensor.detach().try_into()?)
}

#[cfg(test)]
mod tests {
    use spar_encoding::Geometry;
    use spar_model::{FloatKernel, Head, Model};

    use super::*;
    use crate::data::samples::Samples;

    /// Whole and ragged tiles, every width of register tile, a stem wider than the tower, and extra actions.
    #[test]
    fn every_kernel_gives_libtorchs_gradient_and_losses_on_any_number_of_threads() {
        let head_weights = std::array::from_fn(|head| [1.0, 2.0, 3.0, 0.5][head % 4]);
        let sizes = [
            (8, 8, 8, 32, 37),
            (6, 7, 3, 48, 5),
            (3, 3, 2, 16, 50),
            (1, 1, 1, 16, 1),
            (2, 19, 20, 16, 9),
            (17, 18, 4, 80, 2),
            (32, 32, 64, 16, 1),
        ];
        let classic = sizes.into_iter().enumerate().map(|(index, (rows, cols, planes, channels, batch))| {
            let geometry = Geometry::placement(rows, cols, planes)
                .with_action_planes(1 + index % 3)
                .with_extra_actions(index % 2 * 17);
            (Shape::resnet(geometry, 1 + (index + 1) % 3, channels, 24), batch)
        });
        let others = Shape::examples()
            .into_iter()
            .map(|shape| (shape, if shape.architecture.is_spatial() { 21 } else { 259 }));
        for (shape, batch) in classic.chain(others) {
            let geometry = shape.geometry;
            let weights = Tensor::from_slice(Model::random("test", shape, 1).weights());
            let samples = Samples::random(geometry, batch).into();
            let gradients =
                |method, threads| Gradients { method, threads, interruption: Interruption::default() };
            let torch =
                Method::Torch(Box::new(TorchLoss::new(shape, head_weights, Kind::Float, Device::Cpu)));
            let losses_in = |flat: &Tensor| {
                floats(&flat.narrow(0, shape.weight_count() as i64, Head::COUNT as i64)).unwrap()
            };
            let expected = gradients(torch, NonZero::<usize>::MIN).at(&weights, &samples).unwrap();
            for (kernel, threads) in
                FloatKernel::available().into_iter().flat_map(|kernel| [(kernel, 1), (kernel, 3)])
            {
                let mut own = gradients(
                    Method::Own(Box::new(CpuGradient::new(shape, head_weights, kernel))),
                    NonZero::new(threads).unwrap(),
                );
                // Nothing may be left over from the batch before.
                let _ = own
                    .at(&(&weights * 2.0), &Samples::random(geometry, 60 / geometry.rows.max(1)).into())
                    .unwrap();
                let found = own.at(&weights, &samples).unwrap();
                assert_eq!(floats(&own.losses(&weights, &samples).unwrap()).unwrap(), losses_in(&found));
                for (ours, theirs) in losses_in(&found).into_iter().zip(losses_in(&expected)) {
                    assert!(
                        (ours - theirs).abs() < 1e-4 * theirs.max(1.0),
                        "{kernel:?} {shape}: {ours} {theirs}"
                    );
                }
                for parameter in shape.parameters() {
                    let length = |flat: &Tensor| {
                        flat.narrow(0, parameter.range.start as i64, parameter.range.len() as i64)
                            .norm()
                            .double_value(&[])
                    };
                    // A unit within rounding of zero may be on in one and off in the other.
                    let error = length(&(&found - &expected));
                    let allowed = 5e-3 * length(&expected) + 1e-6;
                    assert!(error < allowed, "{kernel:?} {shape} {}: {error} {allowed}", parameter.name());
                }
            }
        }
    }
}
