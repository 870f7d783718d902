//! The `--device` flag.

use std::{fmt, str::FromStr};

/// Where libtorch computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    /// The first CUDA device if there is one, and the CPU otherwise.
    Auto,
    /// The CPU.
    Cpu,
    /// The first CUDA device.
    AnyCuda,
    /// The CUDA device of this index.
    Cuda(usize),
}

/// A CUDA device was asked for and is not there.
#[derive(Debug, thiserror::Error)]
#[error(
    "device cuda:{index} is not available: libtorch sees {found} CUDA devices. Check the driver with nvidia-smi \
     and that libtorch is a CUDA build, or pass --device cpu"
)]
pub struct MissingDevice {
    index: usize,
    found: usize,
}

impl Device {
    /// The device itself. Asking for CUDA never falls back to the CPU.
    pub fn resolve(self) -> Result<tch::Device, MissingDevice> {
        self.resolve_for(0)
    }

    /// The same for one of a host's ranks, which take the CUDA devices in turn unless one is named.
    pub fn resolve_for(self, local_rank: usize) -> Result<tch::Device, MissingDevice> {
        let found = || usize::try_from(tch::Cuda::device_count()).unwrap_or(0);
        match self {
            Self::Cpu => Ok(tch::Device::Cpu),
            Self::Auto if found() == 0 => Ok(tch::Device::Cpu),
            Self::Auto | Self::AnyCuda => Self::Cuda(local_rank % found().max(1)).resolve(),
            Self::Cuda(index) if index < found() => Ok(tch::Device::Cuda(index)),
            Self::Cuda(index) => Err(MissingDevice { index, found: found() }),
        }
    }
}

impl From<tch::Device> for Device {
    fn from(device: tch::Device) -> Self {
        if let tch::Device::Cuda(index) = device { Self::Cuda(index) } else { Self::Cpu }
    }
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::AnyCuda),
            _ => text.strip_prefix("cuda:").and_then(|index| index.parse().ok()).map(Self::Cuda),
        }
        .ok_or("expected auto, cpu, cuda or cuda:N")
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::AnyCuda => f.write_str("cuda"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

/// Sets how many CPU threads libtorch uses. OpenMP keeps this for each thread, so call it from the one that computes.
pub fn set_threads(threads: usize) {
    tch::set_num_threads(threads.clamp(1, 1024) as i32);
}

/// Multiplies two small matrices on a device, and checks the result.
pub fn check_arithmetic(device: tch::Device) -> Result<(), tch::TchError> {
    let matrix = tch::Tensor::f_from_slice(&[1_f32, 2.0, 3.0, 4.0])?.f_view([2, 2])?.f_to_device(device)?;
    let square = Vec::<f32>::try_from(matrix.f_matmul(&matrix)?.f_view([4])?)?;
    if square == [7.0, 10.0, 15.0, 22.0] {
        Ok(())
    } else {
        Err(tch::TchError::Torch(format!("a product came out as {square:?}")))
    }
}
