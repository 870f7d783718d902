//! Which backend serves inference, and with how many threads.

use std::{fmt, sync::Arc};

use anyhow::Result;
use spar_config::{Architecture, Config, Hardware};
use spar_device::{Device, FastPathPolicy, Target};
use spar_model::{Backend, CpuBackend, Model, NullBackend};
use spar_worker::Cores;

use crate::inference::{
    batcher::DevicePlan,
    gpu,
    meter::Meter,
    runners::{BackendCache, NewRunner},
};

/// One packs the next batch and unpacks the last while the device runs the other's.
pub const LANES_PER_GPU: usize = 2;

/// What the server runs networks on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    /// The fastest backend of this CPU.
    Cpu,
    /// libtorch, or in the Python package the user's torch. It is for GPUs.
    Torch(Target),
    /// Nothing at all, for benchmarks of the rest.
    Null,
}

impl Processor {
    /// The best processor for a device.
    pub fn on(device: Device, policy: FastPathPolicy) -> Result<Self> {
        let device = gpu::open(device)?;
        Ok(if device.is_cuda() { Self::Torch(Target { device, policy }) } else { Self::Cpu })
    }

    /// Whether it is a CUDA device.
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Torch(target) if target.device.is_cuda())
    }

    fn plan(self, config: &Config) -> DevicePlan {
        let max_batch = config.server.max_batch;
        let cores = Cores::new(None).total();
        let meter = Arc::new(Meter::of_cores(cores as u32));
        let cached = |load: fn(&Model) -> Box<dyn Backend>| -> NewRunner {
            Arc::new(move || Box::new(BackendCache::new(load)))
        };
        match self {
            // spar's kernels are no faster on large batches, so merging requests would only leave other cores idle.
            // A module pays for Python with each call.
            Self::Cpu => DevicePlan {
                lanes: cores,
                max_batch: if config.network.architecture == Architecture::Module { max_batch } else { 1 },
                new_runner: cached(|model| spar_interpreter::cpu_backend(CpuBackend::best(), model)),
                meter,
            },
            Self::Torch(target) => {
                let new_runner = gpu::runners(target, max_batch);
                DevicePlan { lanes: LANES_PER_GPU, max_batch, new_runner, meter: Arc::new(Meter::of_gpu()) }
            }
            Self::Null => {
                DevicePlan { lanes: 1, max_batch, new_runner: cached(|_| Box::new(NullBackend)), meter }
            }
        }
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => write!(f, "cpu ({})", CpuBackend::best()),
            Self::Torch(target) if spar_interpreter::get().is_some() => write!(f, "{target} (torch)"),
            Self::Torch(target) => write!(f, "{target} (libtorch)"),
            Self::Null => f.write_str("nothing"),
        }
    }
}

/// One processor or more, which take batches from one queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Processors(Vec<Processor>);

impl Processors {
    /// The best processor for each of these devices, once. With none, it is that of `auto`.
    pub fn on(devices: &[Device], policy: FastPathPolicy) -> Result<Self> {
        let mut processors = Vec::new();
        for &device in if devices.is_empty() { &[Device::Auto][..] } else { devices } {
            let processor = Processor::on(device, policy)?;
            if !processors.contains(&processor) {
                processors.push(processor);
            }
        }
        Ok(Self(processors))
    }

    /// The one that `spar train` also trains on.
    pub fn first(&self) -> Processor {
        self.0[0]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Processor> {
        self.0.iter().copied()
    }

    /// What a new run's defaults are chosen for.
    pub fn hardware(&self) -> Hardware {
        if self.first().is_gpu() { Hardware::Gpu } else { Hardware::Cpu }
    }

    /// Each processor's name, and how the batcher is to feed it.
    pub(crate) fn plans(&self, config: &Config) -> Vec<(String, DevicePlan)> {
        self.0.iter().map(|processor| (processor.to_string(), processor.plan(config))).collect()
    }
}

impl From<Processor> for Processors {
    fn from(processor: Processor) -> Self {
        Self(vec![processor])
    }
}

impl fmt::Display for Processors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Processor::to_string).collect::<Vec<_>>().join(", "))
    }
}
