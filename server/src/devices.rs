//! Which backend serves inference, and with how many threads.

use std::{fmt, sync::Arc};

use spar_model::{Backend, BackendError, CpuBackend, Model, NullBackend};
use spar_protocol::{Cores, config::Hardware};
use spar_torch::{Device, MissingDevice, Precision, TorchBackend};

use crate::{batcher::LanePlan, meter::Meter};

/// What the server runs networks on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// The fastest backend of this CPU.
    Cpu,
    /// libtorch in half precision, on a device that is known to exist.
    Torch(Device),
    /// Nothing at all, for benchmarks of the rest.
    Null,
}

impl Engine {
    /// The best engine for a device.
    pub fn on(device: Device) -> Result<Self, MissingDevice> {
        Ok(match device.resolve()?.into() {
            Device::Cpu => Self::Cpu,
            cuda => Self::Torch(cuda),
        })
    }

    /// Whether it is a CUDA device.
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Torch(Device::Cuda(_)))
    }

    /// Threads that take batches from the queue.
    fn lanes(self) -> usize {
        match self {
            Self::Cpu => Cores::new(None).total(),
            // One prepares and uploads the next batch while the other waits for the device.
            Self::Torch(_) => 2,
            Self::Null => 1,
        }
    }

    /// A CPU is no faster on large batches, so merging requests would only leave other cores idle.
    fn gains_from_batching(self) -> bool {
        self != Self::Cpu
    }

    fn load(self, model: &Model) -> Result<Box<dyn Backend>, BackendError> {
        match self {
            Self::Cpu => Ok(CpuBackend::best().load(model)),
            Self::Torch(device) => {
                let device = device.resolve().map_err(|missing| BackendError(missing.to_string()))?;
                TorchBackend::load(model, device, Precision::Half)
            }
            Self::Null => Ok(Box::new(NullBackend)),
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => write!(f, "cpu ({})", CpuBackend::best()),
            Self::Torch(device) => write!(f, "{device} (libtorch, fp16)"),
            Self::Null => f.write_str("nothing"),
        }
    }
}

/// One engine or more, which take batches from one queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Engines(Vec<Engine>);

impl Engines {
    /// The best engine for each of these devices, once. With none, it is that of `auto`.
    pub fn on(devices: &[Device]) -> Result<Self, MissingDevice> {
        let mut engines = Vec::new();
        for &device in if devices.is_empty() { &[Device::Auto][..] } else { devices } {
            let engine = Engine::on(device)?;
            if !engines.contains(&engine) {
                engines.push(engine);
            }
        }
        Ok(Self(engines))
    }

    /// The one that `spar train` also trains on.
    pub fn first(&self) -> Engine {
        self.0[0]
    }

    /// What a new run's defaults are chosen for.
    pub fn hardware(&self) -> Hardware {
        if self.first().is_gpu() { Hardware::Gpu } else { Hardware::Cpu }
    }

    /// Each engine's name, with its lanes.
    pub(crate) fn lanes(&self, max_batch: usize) -> Vec<(String, Vec<LanePlan>)> {
        let lanes = |&engine: &Engine| {
            let max_batch = if engine.gains_from_batching() { max_batch } else { 1 };
            let meter =
                Arc::new(Meter::new(if engine.is_gpu() { 1 } else { Cores::new(None).total() as u32 }));
            let plan = LanePlan { max_batch, load: Arc::new(move |model| engine.load(model)), meter };
            (engine.to_string(), vec![plan; engine.lanes()])
        };
        self.0.iter().map(lanes).collect()
    }
}

impl From<Engine> for Engines {
    fn from(engine: Engine) -> Self {
        Self(vec![engine])
    }
}

impl fmt::Display for Engines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Engine::to_string).collect::<Vec<_>>().join(", "))
    }
}
