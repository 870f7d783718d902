//! A queue of work on a device.

use parking_lot::Mutex;
use spar_device::{FastPath, FastPaths};
use tch::{Device, Kind, Tensor};

use super::{
    access, exclusively,
    shim::{self, Event},
};
use crate::{TorchError, catching};

const DEFAULT_STREAM: i64 = 0;

/// Which stream a GPU serves first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// That of the default stream.
    Normal,
    /// Ahead of the others.
    High,
}

#[derive(Clone, Copy)]
struct PoolStream {
    device: usize,
    priority: Priority,
    id: i64,
}

/// Streams that have been given back. libtorch's pool hands out its 32 in rotation, whether or not they are in use,
/// so taking a new one each time would sooner or later give two owners the same.
static FREE_STREAMS: Mutex<Vec<PoolStream>> = Mutex::new(Vec::new());

/// Where a thread's tensor operations go: a CUDA stream of its own, a GPU's default stream, or the CPU.
pub struct Stream {
    device: Device,
    own: Option<PoolStream>,
}

impl Stream {
    /// The stream that every thread shares.
    pub fn default_of(device: Device) -> Self {
        Self { device, own: None }
    }

    /// A stream whose work overlaps that of others, and whose waits are for its own work alone.
    pub fn new(device: Device, priority: Priority) -> Result<Self, TorchError> {
        let Device::Cuda(index) = device else { return Err(TorchError::new("only a GPU has streams")) };
        let mut free = FREE_STREAMS.lock();
        let own = match free.iter().position(|stream| stream.device == index && stream.priority == priority) {
            Some(place) => free.swap_remove(place),
            None => {
                let id = shim::stream_from_pool(index, priority == Priority::High)?;
                PoolStream { device: index, priority, id }
            }
        };
        Ok(Self { device, own: Some(own) })
    }

    /// A new stream if `paths` has [`FastPath::Streams`], and otherwise the default one.
    pub fn for_paths(paths: FastPaths, device: Device, priority: Priority) -> Result<Self, TorchError> {
        if paths.contains(FastPath::Streams) {
            Self::new(device, priority)
        } else {
            Ok(Self::default_of(device))
        }
    }

    /// The device that the stream belongs to.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Whether [`download`](Self::download) returns before the device has finished.
    pub fn is_asynchronous(&self) -> bool {
        self.own.is_some()
    }

    /// Runs `work` with this as the thread's current stream, and with libtorch's exceptions as errors.
    pub fn run<T>(&self, work: impl FnOnce() -> Result<T, TorchError>) -> Result<T, TorchError> {
        let Device::Cuda(index) = self.device else { return catching(work) };
        access::shared(|| {
            let previous = shim::exchange_stream(index, self.own.map_or(DEFAULT_STREAM, |own| own.id))?;
            let outcome = catching(work);
            shim::exchange_stream(index, previous)?;
            outcome
        })
    }

    /// The same. If memory runs out, it tries once more while no other thread holds intermediate results,
    /// apart from those in its graphs.
    pub fn run_with_retry<T>(
        &self,
        mut work: impl FnMut() -> Result<T, TorchError>,
    ) -> Result<T, TorchError> {
        match self.run(&mut work) {
            Err(error) if error.is_out_of_memory() => exclusively(|| self.run(work)),
            outcome => outcome,
        }
    }

    /// Starts to copy an fp32 vector to the host.
    pub fn download(&self, vector: &Tensor) -> Result<Download, TorchError> {
        self.run(|| {
            let host = vector.to_device_(Device::Cpu, Kind::Float, self.is_asynchronous(), false);
            let arrival = self.is_asynchronous().then(Event::record).transpose()?;
            Ok(Download { host, arrival })
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        FREE_STREAMS.lock().extend(self.own);
    }
}

/// A vector on its way to the host.
pub struct Download {
    host: Tensor,
    arrival: Option<Event>,
}

impl Download {
    /// Waits for it, and for nothing that was launched later.
    pub fn wait(self) -> Result<Vec<f32>, TorchError> {
        if let Some(arrival) = &self.arrival {
            arrival.wait()?;
        }
        Ok(Vec::try_from(&self.host)?)
    }
}

/// A CPU tensor in pinned memory, from which a GPU copies without the host. For the CPU, it is the tensor itself.
pub fn pinned(tensor: Tensor, device: Device) -> Tensor {
    // The public `pin_memory` warns about its device argument, which tch cannot leave out.
    if device.is_cuda() { tensor.internal_pin_memory(device) } else { tensor }
}
